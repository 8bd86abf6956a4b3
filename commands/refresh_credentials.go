package commands

import (
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"foundry/internal/access"
	"foundry/internal/record"
)

type refreshOptions struct{ all bool }

func refreshCredentialsCommand(env *Env) *cli.Command {
	var opts refreshOptions
	return &cli.Command{
		Name: "refresh-credentials", ArgsUsage: "[NAME...] [flags]", Usage: "Read credentials again, without a restart",
		BashComplete: env.completeEach(env.sandboxNames),
		Flags: []cli.Flag{
			toggle(&opts.all, "all,a", "refresh every sandbox that isn't stopped"),
			env.jsonFlag(),
		},
		Action: env.action(0, many, opts.run),
	}
}

func (opts *refreshOptions) run(ctx context.Context, env *Env, names []string) error {
	switch {
	case opts.all && len(names) > 0:
		return misusef("give names or --all, not both")
	case opts.all:
		boxes, err := notStopped(ctx, env)
		if err != nil {
			return err
		}
		names = namesOf(slices.DeleteFunc(boxes, func(box *record.Sandbox) bool { return box.Damage != nil }))
	case len(names) == 0:
		box, err := env.choose(ctx, nil, false)
		if err != nil {
			return err
		}
		names = []string{box.Name}
	}
	return eachSandbox(ctx, env, names, "refreshed", func(box *record.Sandbox) error {
		return access.RefreshCredentials(ctx, box)
	})
}
