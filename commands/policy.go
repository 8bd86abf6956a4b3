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
	name     string
	command  []string
	approval run.Approval
}

func policyCommand(env *Env) *command {
	var opts policyOptions
	check := &command{
		name: "check", summary: "Explain what the rules say to a command", usage: "[NAME] [flags] -- COMMAND...",
		most: 1, tail: &opts.command, json: true,
		details: "It runs nothing, and exits with 0 whatever the verdict: allow, prompt or forbid. " +
			"With NAME it uses that sandbox's rules, and otherwise those that run has in the current folder.",
		examples: []string{"foundry policy check -- git push --force", "foundry policy check login --json -- sh -c 'make && rm -rf out'"},
		flags:    []cli.Flag{approvalFlag(&opts.approval)},
	}
	check.run = func(ctx context.Context, args []string) error {
		if len(opts.command) == 0 {
			return check.misuse("policy check needs a command, after --")
		}
		if len(args) > 0 {
			opts.name = args[0]
		}
		return runPolicyCheck(ctx, env, opts)
	}
	c := &command{
		name: "policy", group: groupSetup, summary: "Try the rules for commands", usage: "check [NAME] -- COMMAND...", most: many,
		details:  "The rules stand under `commands` in the config. They cover what is sent through exec, run and MCP, and are no boundary inside a sandbox.",
		examples: check.examples, children: []*command{check},
	}
	c.run = func(context.Context, []string) error { return c.misuse("policy has one subcommand, check") }
	return c
}

func runPolicyCheck(ctx context.Context, env *Env, opts policyOptions) error {
	settings, origin, err := env.commandSettings(ctx, opts.name)
	if err != nil {
		return err
	}
	approval := cmp.Or(opts.approval, run.Approval(settings.Approval.Policy))
	verdict := run.CheckRules(cmdrule.In(origin, settings.CommandRules()), approval, opts.command)
	if env.JSON {
		env.printJSON(verdict)
		return nil
	}
	env.printf("%s: %s\n", verdict.Decision, escape(verdict.Reason))
	for _, part := range verdict.Parts {
		env.printf("  %s\n    %s\n", escape(part.Command), escape(explainPart(part)))
	}
	if verdict.Decision == cmdrule.Prompt && approval == run.Never {
		env.sayf("Under --approval never, a prompt is a refusal.")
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
func (e *Env) commandSettings(ctx context.Context, name string) (settings config.Config, origin string, err error) {
	host, err := e.Manager()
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
	box, err := e.open(ctx, name)
	if err != nil {
		return settings, "", err
	}
	settings, err = plan.CommandConfig(ctx, box)
	return settings, box.Source.Location, err
}
