package commands

import (
	"context"
	"os"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/record"
)

func pathCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "path", ArgsUsage: "[NAME] [flags]", Usage: "Print the folder that holds a sandbox's files",
		Flags:  []cli.Flag{env.jsonFlag()},
		Action: env.action(0, 1, onSandbox(runPath)),
	}
}

func runPath(_ context.Context, env *Env, box *record.Sandbox) error {
	dir, err := presentWorktree(box)
	if err == nil && env.JSON {
		env.printer.JSON(struct {
			Name     string `json:"name"`
			Worktree string `json:"worktree"`
		}{box.Name, dir})
	} else if err == nil {
		env.printer.Printf("%s\n", dir)
	}
	return err
}

func presentWorktree(box *record.Sandbox) (string, error) {
	dir := box.Checkout().Dir()
	if _, err := os.Stat(dir); err != nil {
		return "", fault.New(fault.NotFound, "the worktree of %s can't be found: %w", box.Name, err).
			Hint("`foundry status %s` says more", box.Name)
	}
	return dir, nil
}
