package commands

import (
	"bytes"
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"foundry/internal/config"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/terminal"
	"foundry/worktree"
)

type trustOptions struct {
	from        string
	yes, revoke bool
}

func trustCommand(env *Env) *cli.Command {
	var opts trustOptions
	return &cli.Command{
		Name: "trust", ArgsUsage: "[REPO] [flags]", Usage: "Grant what a repository's own settings ask for",
		Flags: []cli.Flag{
			textFlag(&opts.from, "from", "read the settings at `FROM`, instead of HEAD"),
			toggle(&opts.yes, "yes,y", "don't ask"),
			toggle(&opts.revoke, "revoke", "withdraw every grant to the repository"),
			env.jsonFlag(),
		},
		BashComplete: env.completeFirst(files),
		Action:       env.action(0, 1, opts.run),
	}
}

type trustReport struct {
	Repo    string         `json:"repo"`
	Trusted bool           `json:"trusted"`
	Items   config.Request `json:"items"`
}

func (opts *trustOptions) run(ctx context.Context, env *Env, args []string) error {
	host, err := env.Host()
	if err != nil {
		return err
	}
	source, err := plan.ParseSource(ctx, host, append(args, ".")[0])
	if err != nil {
		return err
	}
	trust := config.Trust{Home: host.Home, Repo: source.Key}
	report := trustReport{Repo: source.Location, Trusted: !opts.revoke, Items: config.Request{}}
	said := "%s is trusted no more."
	if opts.revoke {
		_, err = trust.Revoke(ctx)
	} else {
		said, err = grantTrust(ctx, env, host, trust, source, opts, &report)
		if err == nil {
			said, err = grantUncommitted(ctx, env, trust, source, opts, &report, said)
		}
	}
	if err != nil {
		return err
	}
	if env.printer.Sayf(said, source.Location); env.JSON {
		env.printer.JSON(report)
	}
	return nil
}

// grantTrust asks until nothing new turns up, since what a submodule asks for can be read only once that is trusted.
func grantTrust(
	ctx context.Context, env *Env, host *record.Host, trust config.Trust, source worktree.Source,
	opts *trustOptions, report *trustReport,
) (string, error) {
	said := "%s asks for nothing that needs trust."
	for {
		request, err := plan.TrustRequest(ctx, host, source, opts.from)
		if err != nil {
			return "", err
		}
		fresh := slices.DeleteFunc(slices.Clone(request), func(item config.Item) bool {
			return slices.ContainsFunc(report.Items, func(shown config.Item) bool {
				return shown.Value == item.Value && bytes.Equal(shown.Content, item.Content)
			})
		})
		if len(fresh) == 0 {
			return said, nil
		}
		report.Items = request
		env.printer.Sayf("%s asks for:", source.Location)
		for _, item := range fresh {
			env.printer.Sayf("  %s: %s (%s)", terminal.Escape(item.Key), terminal.Escape(item.Value.Value), terminal.Escape(item.Place()))
		}
		if granted, err := trust.Check(request); err != nil || granted && len(fresh) == len(request) {
			return "%s has all of that already.", err
		}
		if err := env.prompter.Confirm(ctx, opts.yes, "grant "+plural(len(fresh), "setting")); err != nil {
			return "", err
		}
		said = "Granted to new sandboxes of %s."
		if err := trust.Add(ctx, request); err != nil || !slices.ContainsFunc(fresh, plan.IsSubmoduleItem) {
			return said, err
		}
	}
}
