package commands

import (
	"cmp"
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/cmdrule"
	"foundry/internal/config"
	"foundry/internal/confine"
	"foundry/internal/plan"
	"foundry/internal/run"
)

type policyOptions struct {
	command  []string
	approval run.Approval
}

func policyCommand(env *Env) *cli.Command {
	var opts policyOptions
	return &cli.Command{
		Name: "policy", ArgsUsage: "check [NAME] -- COMMAND...", Usage: "Test the rules for commands",
		Action: func(c *cli.Context) error { return usageError(c.Command, "policy has one subcommand, check") },
		Subcommands: []*cli.Command{{
			Name: "check", ArgsUsage: "[NAME] [flags] -- COMMAND...", Usage: "Explain what the rules say to a command",
			BashComplete: env.completeFirst(env.sandboxNames),
			Flags: []cli.Flag{
				approvalFlag(&opts.approval),
				env.jsonFlag(),
				userCommand(&opts.command, afterDashesOnly),
			},
			Action: env.action(0, 1, opts.run),
		}},
	}
}

func (opts *policyOptions) run(ctx context.Context, env *Env, args []string) error {
	if len(opts.command) == 0 {
		return misusef("policy check needs a command, after --")
	}
	settings, origin, err := commandSettings(ctx, env, append(args, "")[0])
	if err != nil {
		return err
	}
	approval := cmp.Or(opts.approval, run.Approval(settings.Approval.Policy))
	policy := cmdrule.Policy{Rules: cmdrule.In(origin, settings.CommandRules()), Unjudged: settings.Approval.Unjudged}
	judged := run.CheckRules(policy, approval, opts.command)
	if env.printIfJSON(judged) {
		return nil
	}
	env.printer.Resultf("%s: %s", judged.Decision, judged.Reason)
	for _, part := range judged.Parts {
		env.printer.Resultf("  %s", part.Command)
		env.printer.Resultf("    %s", explainPart(part))
	}
	if judged.Decision == cmdrule.Prompt && approval == run.Never {
		env.printer.Sayf("Under --approval never, a prompt is a refusal.")
	}
	return nil
}

func explainPart(part cmdrule.Part) string {
	switch {
	case part.Rule != nil:
		return "matches the rule `" + part.Rule.String() + "`"
	case part.Unjudged != "":
		return "can't be judged: " + part.Unjudged
	case part.ReadOnly:
		return "matches no rule, and is known to only read"
	}
	return "matches no rule"
}

// commandSettings are the named sandbox's, or with no name the current folder's.
// origin is that sandbox's repository, or the folder.
func commandSettings(ctx context.Context, env *Env, name string) (settings config.Config, origin string, err error) {
	host, err := env.Host()
	if err != nil {
		return settings, "", err
	}
	if name == "" {
		here, err := confine.Open(ctx, host.Home, confine.Options{}, host.Report)
		if err != nil {
			return settings, "", err
		}
		return here.Config, here.Dir, nil
	}
	box, err := env.open(ctx, name)
	if err != nil {
		return settings, "", err
	}
	settings, err = plan.CommandConfig(ctx, box)
	return settings, box.Source.Location, err
}
