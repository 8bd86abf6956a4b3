package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/sandbox"
)

func forkCommand(env *Env) *command {
	var name string
	return &command{
		name: "fork", group: groupReview, summary: "Make a sandbox from another's present state", usage: "NAME [flags]", least: 1, most: 1, json: true,
		details: "The fork has the same settings, files, index, branches, stashes and home, and is on a branch of its own. " +
			"Running programs, caches and ignored build output are not copied.",
		examples: []string{"foundry fork login", "foundry fork login --name login-oauth"},
		flags:    []cli.Flag{text(&name, "name", "call the fork `NEW`, in place of <name>-fork")},
		run: func(ctx context.Context, args []string) error {
			parent, err := env.open(ctx, args[0])
			if err != nil {
				return err
			}
			box, err := sandbox.Fork(ctx, parent, name)
			if err != nil {
				return err
			}
			env.sayf("%s is a fork of %s, on the branch %s", box.Name, parent.Name, box.Branch)
			env.printSandbox(ctx, box)
			return nil
		},
	}
}
