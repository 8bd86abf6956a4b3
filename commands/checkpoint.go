package commands

import (
	"context"
	"fmt"

	"github.com/docker/go-units"
	"github.com/urfave/cli/v2"

	"foundry/internal/record"
	"foundry/internal/sandbox"
)

func checkpointCommand(env *Env) *command {
	var list, remove bool
	c := &command{
		name: "checkpoint", group: groupReview, summary: "Save a sandbox's files, index and HEAD", usage: "NAME [LABEL] [flags]", least: 1, most: 2, json: true,
		details: "A checkpoint is kept on the host, out of the sandbox's reach, and adds nothing to its history. With no LABEL it gets a number. " +
			"foundry also takes one before each rewind, and at intervals while files change.",
		examples: []string{"foundry checkpoint login tests-pass", "foundry checkpoint login --list", "foundry checkpoint login tests-pass --delete"},
		flags:    []cli.Flag{toggle(&list, "list", "list the checkpoints"), toggle(&remove, "delete", "delete the checkpoint LABEL")},
	}
	c.run = func(ctx context.Context, args []string) error {
		label := append(args, "")[1]
		if list && (remove || label != "") {
			return c.misuse("--list takes no label and no --delete")
		} else if remove && label == "" {
			return c.misuse("--delete needs a label")
		}
		box, err := env.open(ctx, args[0])
		if err != nil {
			return err
		}
		if list {
			return runListCheckpoints(env, box)
		}
		act, hint := func(ctx context.Context, label string) (sandbox.Checkpoint, error) {
			return sandbox.TakeCheckpoint(ctx, box, label)
		}, "Go back to it with `foundry rewind %s %s`"
		if remove {
			act, hint = func(ctx context.Context, label string) (sandbox.Checkpoint, error) {
				return sandbox.DeleteCheckpoint(ctx, box, label)
			}, "%s no longer has the checkpoint %s"
		}
		checkpoint, err := act(ctx, label)
		if err == nil && env.JSON {
			env.printJSON(checkpoint)
		} else if err == nil {
			env.printf("%s\n", checkpoint.Label)
			env.sayf(hint, box.Name, checkpoint.Label)
		}
		return err
	}
	return c
}

func runListCheckpoints(env *Env, box *record.Sandbox) error {
	checkpoints, err := sandbox.Checkpoints(box)
	switch {
	case err != nil:
	case env.JSON:
		env.printJSON(checkpoints)
	case len(checkpoints) == 0:
		env.sayf("%s has no checkpoints. `foundry checkpoint %[1]s` takes one.", box.Name)
	default:
		t := table{headings: []string{"LABEL", "KIND", "COMMIT", "BRANCH", "SIZE", "AGE"}, elastic: []int{3}}
		for _, c := range checkpoints {
			t.add(c.Label, string(c.Kind), fmt.Sprintf("%.10s", c.Commit), c.Branch, units.HumanSizeWithPrecision(float64(c.Size), 3), age(c.CreatedAt))
		}
		env.printTable(t)
	}
	return err
}
