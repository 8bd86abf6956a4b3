package commands

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v2"

	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/terminal"
)

type checkpointOptions struct{ list, remove bool }

func checkpointCommand(env *Env) *cli.Command {
	var opts checkpointOptions
	return &cli.Command{
		Name: "checkpoint", ArgsUsage: "NAME [LABEL] [flags]", Usage: "Save a sandbox's files and git state",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags: []cli.Flag{
			toggle(&opts.list, "list", "list the checkpoints"),
			toggle(&opts.remove, "delete", "delete the checkpoint LABEL"),
			env.jsonFlag(),
		},
		Action: env.action(1, 2, opts.run),
	}
}

func (opts *checkpointOptions) run(ctx context.Context, env *Env, args []string) error {
	label := append(args, "")[1]
	if opts.list && (opts.remove || label != "") {
		return misusef("--list takes no label and no --delete")
	} else if opts.remove && label == "" {
		return misusef("--delete needs a label")
	}
	box, err := env.open(ctx, args[0])
	if err != nil {
		return err
	}
	if opts.list {
		return listCheckpoints(env, box)
	}
	act, hint := sandbox.TakeCheckpoint, "Go back to it with `foundry rewind %s %s`"
	if opts.remove {
		act, hint = sandbox.DeleteCheckpoint, "%s no longer has the checkpoint %s"
	}
	checkpoint, err := act(ctx, box, label)
	if err == nil && !env.printIfJSON(checkpoint) {
		env.printer.Printf("%s\n", checkpoint.Label)
		env.printer.Sayf(hint, box.Name, checkpoint.Label)
	}
	return err
}

func listCheckpoints(env *Env, box *record.Sandbox) error {
	checkpoints, err := sandbox.Checkpoints(box)
	if err != nil {
		return err
	}
	t := terminal.Table{Headings: []string{"LABEL", "KIND", "COMMIT", "BRANCH", "SIZE", "AGE"}, Shorten: []int{3}}
	for _, c := range checkpoints {
		t.Add(c.Label, string(c.Kind), fmt.Sprintf("%.10s", c.Commit), c.Branch, size(c.Size), age(c.CreatedAt))
	}
	printList(env, checkpoints, t, box.Name+" has no checkpoints. `foundry checkpoint "+box.Name+"` takes one.")
	return nil
}

func rewindCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "rewind", ArgsUsage: "NAME [LABEL] [flags]", Usage: "Put a sandbox back to a checkpoint",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags:        []cli.Flag{env.jsonFlag()},
		Action:       env.action(1, 2, runRewind),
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
