package commands

import (
	"context"

	"foundry/internal/sandbox"

	"github.com/urfave/cli/v2"
)

type restoreOptions struct{ name string }

func restoreCommand(env *Env) *cli.Command {
	var opts restoreOptions
	return &cli.Command{
		Name: "restore", ArgsUsage: "NAME|ID [flags]", Usage: "Bring a destroyed sandbox back from the trash",
		Flags:        []cli.Flag{text(&opts.name, "name", "give the restored sandbox this `NAME`"), env.jsonFlag()},
		BashComplete: env.completeFirst(env.trashNames),
		Action:       env.action(1, 1, opts.run),
	}
}

func (opts *restoreOptions) run(ctx context.Context, env *Env, args []string) error {
	host, err := env.Manager()
	if err != nil {
		return err
	}
	box, err := sandbox.Restore(ctx, host, args[0], opts.name)
	if err != nil {
		return err
	}
	sandbox.SyncOrWarn(ctx, box)
	env.printSandbox(ctx, box)
	return nil
}
