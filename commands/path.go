package commands

import (
	"context"
	"os"

	"foundry/internal/fault"
	"foundry/internal/record"
)

func pathCommand(env *Env) *command {
	return &command{
		name: "path", group: groupWork, summary: "Print the folder of a sandbox's worktree", usage: "[NAME] [flags]", most: 1, json: true,
		details:  "With no NAME, path chooses a sandbox as attach does. It needs no Docker engine.",
		examples: []string{`cd "$(foundry path login)"`},
		run: func(ctx context.Context, args []string) error {
			box, err := env.choose(ctx, args, false)
			if err != nil {
				return err
			}
			dir, err := presentWorktree(box)
			if err != nil {
				return err
			}
			if env.JSON {
				env.printJSON(struct {
					Name     string `json:"name"`
					Worktree string `json:"worktree"`
				}{box.Name, dir})
			} else {
				env.printf("%s\n", dir)
			}
			return nil
		},
	}
}

func presentWorktree(box *record.Sandbox) (string, error) {
	dir := box.Checkout().Dir()
	if _, err := os.Stat(dir); err != nil {
		return "", fault.New(fault.NotFound, "the worktree of %s can't be found: %w", box.Name, err).Hint("`foundry status %s` says more", box.Name)
	}
	return dir, nil
}
