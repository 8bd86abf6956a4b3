package commands

import (
	"bytes"
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"foundry/internal/config"
	"foundry/internal/confine"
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
	said, items := "%s asks for nothing that needs trust.", config.Request{}
	if opts.revoke {
		said = "%s is trusted no more."
		_, err = trust.Revoke(ctx)
	} else {
		items, err = GrantTrust(ctx, host, source, opts.from, func(fresh config.Request, granted bool) error {
			env.printer.Sayf("%s asks for:", source.Location)
			if said = "Granted to new sandboxes of %s."; granted {
				said = "%s has all of that already."
			}
			return confirmGrant(ctx, env, fresh, opts.yes || granted)
		})
	}
	// `foundry run` reads the settings as they are on disk, so after an edit it needs a grant of its own.
	if err == nil && !opts.revoke && source.Local && opts.from == "" {
		err = GrantUncommitted(ctx, trust, source, func(request config.Request) error {
			env.printer.Sayf("With its uncommitted changes, which only `foundry run` reads, %s asks for:", source.Location)
			said = "Granted to `foundry run` in %s."
			for _, item := range request {
				if !slices.ContainsFunc(items, func(listed config.Item) bool { return listed.Value == item.Value }) {
					items = append(items, item)
				}
			}
			return confirmGrant(ctx, env, request, opts.yes)
		})
	}
	if err != nil {
		return err
	}
	if env.printer.Sayf(said, source.Location); env.JSON {
		env.printer.JSON(struct {
			Repo    string         `json:"repo"`
			Trusted bool           `json:"trusted"`
			Items   config.Request `json:"items"`
		}{source.Location, !opts.revoke, items})
	}
	return nil
}

func confirmGrant(ctx context.Context, env *Env, request config.Request, yes bool) error {
	for _, item := range request {
		env.printer.Sayf("  %s", terminal.Escape(item.Key+": "+item.Value.Value+" ("+item.Place()+")"))
	}
	return env.prompter.Confirm(ctx, yes, "grant "+plural(len(request), "setting"))
}

// GrantTrust grants what a source's files ask for, and returns it all. approve first gets the items that it hasn't
// seen, and whether they are granted already. It may be called again, since what a submodule asks for can be read
// only once that submodule is trusted.
func GrantTrust(
	ctx context.Context, host *record.Host, source worktree.Source, from string,
	approve func(fresh config.Request, granted bool) error,
) (config.Request, error) {
	trust, seen := config.Trust{Home: host.Home, Repo: source.Key}, config.Request{}
	for {
		request, err := plan.TrustRequest(ctx, host, source, from)
		fresh := slices.DeleteFunc(slices.Clone(request), func(item config.Item) bool {
			return slices.ContainsFunc(seen, func(old config.Item) bool {
				return old.Value == item.Value && bytes.Equal(old.Content, item.Content)
			})
		})
		if err != nil || len(fresh) == 0 {
			return seen, err
		}
		seen = request
		granted, err := trust.Check(request)
		if granted = granted && len(fresh) == len(request); err == nil {
			err = approve(fresh, granted)
		}
		if err != nil || granted {
			return seen, err
		}
		if err := trust.Add(ctx, request); err != nil || !slices.ContainsFunc(fresh, plan.IsSubmoduleItem) {
			return seen, err
		}
	}
}

// GrantUncommitted grants what a checkout's files ask for as they are on disk, if that is new and approve agrees.
func GrantUncommitted(
	ctx context.Context, trust config.Trust, source worktree.Source, approve func(config.Request) error,
) error {
	request, err := confine.TrustRequest(ctx, trust.Home, source)
	if err != nil {
		return err
	}
	if granted, err := trust.Check(request); err != nil || granted {
		return err
	}
	if err := approve(request); err != nil {
		return err
	}
	return trust.Add(ctx, request)
}
