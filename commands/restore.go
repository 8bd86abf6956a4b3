package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/sandbox"
)

func restoreCommand(env *Env) *command {
	var name string
	return &command{
		name: "restore", group: groupClean, summary: "Bring a destroyed sandbox back from the trash",
		usage: "NAME|ID [flags]", least: 1, most: 1, json: true,
		details: "The sandbox comes back with its settings, files, index, branches, stashes and home, and is started. " +
			"Of several with one name, it is the newest; `foundry list --trash` shows the ids of the others.",
		examples: []string{"foundry restore login", "foundry restore 3f9a1c07be42 --name login-old"},
		flags:    []cli.Flag{text(&name, "name", "call it `NAME` now")},
		run: func(ctx context.Context, args []string) error {
			host, err := env.Manager()
			if err != nil {
				return err
			}
			box, err := sandbox.Restore(ctx, host, args[0], name)
			if err != nil {
				return err
			}
			sandbox.SyncOrWarn(ctx, box)
			env.printSandbox(ctx, box)
			return nil
		},
	}
}
