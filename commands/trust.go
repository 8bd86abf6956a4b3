package commands

import (
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"foundry/internal/config"
	"foundry/internal/confine"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/terminal"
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
		Action:       env.action(0, 1, onHost(opts.run)),
	}
}

func (opts *trustOptions) run(ctx context.Context, env *Env, host *record.Host, args []string) error {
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
		items, err = plan.GrantTrust(ctx, host, source, opts.from, func(fresh config.Request, granted bool) error {
			env.printer.Sayf("%s asks for:", source.Location)
			if said = "Granted to new sandboxes of %s."; granted {
				said = "%s has all of that already."
			}
			return confirmGrant(ctx, env, fresh, opts.yes || granted)
		})
	}
	// `foundry run` reads the settings as they are on disk, so after an edit it needs a grant of its own.
	if err == nil && !opts.revoke && source.Local && opts.from == "" {
		err = confine.GrantUncommitted(ctx, trust, source, func(request config.Request) error {
			env.printer.Sayf("With its uncommitted changes, which only `foundry run` reads, %s asks for:",
				source.Location)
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
	env.printer.Sayf(said, source.Location)
	env.printIfJSON(struct {
		Repo    string         `json:"repo"`
		Trusted bool           `json:"trusted"`
		Items   config.Request `json:"items"`
	}{source.Location, !opts.revoke, items})
	return nil
}

func confirmGrant(ctx context.Context, env *Env, request config.Request, yes bool) error {
	for _, item := range request {
		env.printer.Sayf("  %s", terminal.Escape(item.Key+": "+item.Value.Value+" ("+item.Place()+")"))
	}
	return env.prompter.Confirm(ctx, yes, "grant "+plural(len(request), "setting"))
}
