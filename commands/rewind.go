package commands

import (
	"context"

	"foundry/internal/sandbox"
)

func rewindCommand(env *Env) *command {
	return &command{
		name: "rewind", group: groupReview, summary: "Put a sandbox back to a checkpoint", usage: "NAME [LABEL] [flags]", least: 1, most: 2, json: true,
		details: "rewind brings back the files and the git directory, after saving the present ones as one more checkpoint. " +
			"Programs in the sandbox are paused meanwhile, and then go on.\n\n" +
			"With no LABEL it takes the newest checkpoint that you made, or else the newest automatic one that differs from the present.",
		examples: []string{"foundry rewind login", "foundry rewind login tests-pass"},
		run: func(ctx context.Context, args []string) error {
			box, err := env.open(ctx, args[0])
			if err != nil {
				return err
			}
			rewound, err := sandbox.Rewind(ctx, box, append(args, "")[1])
			if err == nil && env.JSON {
				env.printJSON(rewound)
			} else if err == nil {
				env.printf("Rewound %s to the checkpoint %s, taken %s ago\n", box.Name, rewound.To.Label, age(rewound.To.CreatedAt))
				env.sayf("Undo that with `foundry rewind %s %s`", box.Name, rewound.Undo.Label)
			}
			return err
		},
	}
}
