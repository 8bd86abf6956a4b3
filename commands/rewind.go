package commands

import (
	"context"

	"foundry/internal/sandbox"

	"github.com/urfave/cli/v2"
)

func rewindCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "rewind", ArgsUsage: "NAME [LABEL] [flags]", Usage: "Put a sandbox back to a checkpoint",
		Flags:  []cli.Flag{env.jsonFlag()},
		Action: env.action(1, 2, runRewind),
	}
}

func runRewind(ctx context.Context, env *Env, args []string) error {
	box, err := env.open(ctx, args[0])
	if err != nil {
		return err
	}
	rewound, err := sandbox.Rewind(ctx, box, append(args, "")[1])
	if to := rewound.To; err == nil && !env.printIfJSON(rewound) {
		env.printer.Printf("Rewound %s to the checkpoint %s, taken %s ago\n", box.Name, to.Label, age(to.CreatedAt))
		env.printer.Sayf("Undo that with `foundry rewind %s %s`", box.Name, rewound.Undo.Label)
	}
	return err
}
