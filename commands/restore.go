package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/record"
	"foundry/internal/sandbox"
)

type restoreOptions struct{ name string }

func restoreCommand(env *Env) *cli.Command {
	var opts restoreOptions
	return &cli.Command{
		Name: "restore", ArgsUsage: "NAME|ID [flags]", Usage: "Bring a destroyed sandbox back from the trash",
		Flags: []cli.Flag{
			textFlag(&opts.name, "name", "give the restored sandbox this `NAME`"), env.backendFlag(), env.jsonFlag(),
		},
		BashComplete: env.completeFirst(env.trashNames),
		Action:       env.action(1, 1, onHost(opts.run)),
	}
}

func (opts *restoreOptions) run(ctx context.Context, env *Env, host *record.Host, args []string) error {
	env.showSetUp()
	box, err := sandbox.Restore(ctx, host, args[0], opts.name)
	if err != nil {
		return err
	}
	sandbox.SyncOrWarn(ctx, box)
	printSandbox(ctx, env, box)
	return nil
}
