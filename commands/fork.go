package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/record"
	"foundry/internal/sandbox"
)

type forkOptions struct{ name string }

func forkCommand(env *Env) *cli.Command {
	var opts forkOptions
	return &cli.Command{
		Name: "fork", ArgsUsage: "NAME [flags]", Usage: "Make a copy of a sandbox as it is now",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags: []cli.Flag{
			textFlag(&opts.name, "name", "call the fork `NEW`, instead of NAME-fork"),
			env.jsonFlag(),
		},
		Action: env.action(1, 1, onSandbox(opts.run)),
	}
}

func (opts *forkOptions) run(ctx context.Context, env *Env, parent *record.Sandbox) error {
	env.showSetUp()
	box, err := sandbox.Fork(ctx, parent, opts.name)
	if err != nil {
		return err
	}
	env.printer.Sayf("%s is a fork of %s, on the branch %s", box.Name, parent.Name, box.Branch)
	printSandbox(ctx, env, box)
	return nil
}
