package commands

import (
	"bytes"
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"foundry/internal/config"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/worktree"
)

type trustOptions struct {
	repo, from  string
	yes, revoke bool
}

func trustCommand(env *Env) *command {
	opts := trustOptions{repo: "."}
	return &command{
		name: "trust", group: groupSetup, summary: "Grant what a repository's own settings ask for", usage: "[REPO] [flags]", most: 1, json: true,
		details: "A repository's files may narrow a sandbox's access freely. What widens it, such as hosts, mounts, " +
			"credentials and submodules of other owners, " +
			"is left out until you have seen and granted it. Any change to those settings needs a new grant.",
		examples: []string{"foundry trust", "foundry trust owner/repo --from release", "foundry trust --revoke"},
		flags: []cli.Flag{
			text(&opts.from, "from", "read the settings at `FROM`, in place of HEAD"),
			toggle(&opts.yes, "yes,y", "don't ask"),
			toggle(&opts.revoke, "revoke", "withdraw every grant to the repository"),
		},
		run: func(ctx context.Context, args []string) error {
			if len(args) > 0 {
				opts.repo = args[0]
			}
			return runTrust(ctx, env, opts)
		},
	}
}

type trustReport struct {
	Repo    string         `json:"repo"`
	Trusted bool           `json:"trusted"`
	Items   config.Request `json:"items"`
}

func runTrust(ctx context.Context, env *Env, opts trustOptions) error {
	host, err := env.Manager()
	if err != nil {
		return err
	}
	source, err := plan.ParseSource(ctx, host, opts.repo)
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
	if env.sayf(said, source.Location); env.JSON {
		env.printJSON(report)
	}
	return nil
}

// grantTrust asks until nothing new turns up, since what a submodule asks for can be read only once that is trusted.
func grantTrust(
	ctx context.Context, env *Env, host *record.Host, trust config.Trust, source worktree.Source,
	opts trustOptions, report *trustReport,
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
		env.sayf("%s asks for:", source.Location)
		for _, item := range fresh {
			env.sayf("  %s: %s (%s)", escape(item.Key), escape(item.Value.Value), escape(item.Place()))
		}
		if granted, err := trust.Check(request); err != nil || granted && len(fresh) == len(request) {
			return "%s has all of that already.", err
		}
		if err := env.confirm(ctx, opts.yes, "grant "+plural(len(fresh), "setting")); err != nil {
			return "", err
		}
		said = "Granted to new sandboxes of %s."
		if err := trust.Add(ctx, request); err != nil || !slices.ContainsFunc(fresh, plan.IsSubmoduleItem) {
			return said, err
		}
	}
}
