package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/editor"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

type openOptions struct {
	ide  editor.Kind
	host bool
}

func openCommand(env *Env) *command {
	var opts openOptions
	return &command{
		name: "open", group: groupWork, summary: "Open a sandbox in your editor", usage: "[NAME] [flags]", most: 1,
		details: "VS Code and Cursor attach to the container, so the project's tasks and extensions run inside. A stopped sandbox is started. " +
			"While attached, the editor itself shares your ssh agent and git credentials with the container, past the gateway.\n\n" +
			"--host opens the worktree on the host, where the editor may run what the sandbox wrote. Zed always opens it that way.\n\n" +
			"With no --ide, open takes the first editor on the PATH. With no NAME, it chooses a sandbox as attach does.",
		examples: []string{"foundry open login", "foundry open login --ide cursor", "foundry open login --host"},
		flags: []cli.Flag{
			parsed(&opts.ide, "ide", "use the editor `IDE`: code, cursor or zed", editor.ParseKind),
			toggle(&opts.host, "host", "open the worktree on the host, outside the sandbox"),
		},
		run: func(ctx context.Context, args []string) error {
			box, err := env.choose(ctx, args, false)
			if err != nil {
				return err
			}
			return runOpen(ctx, env, box, opts)
		},
	}
}

func runOpen(ctx context.Context, env *Env, box *record.Sandbox, opts openOptions) error {
	program, err := editor.Find(opts.ide, opts.host)
	if err != nil {
		return err
	}
	if opts.host || !program.CanAttach() {
		dir, err := presentWorktree(box)
		if err != nil {
			return err
		}
		env.reporter().Warn("%s opens %s outside the sandbox, where its tasks, extensions and language servers can run what the sandbox wrote. "+
			"Don't trust the folder when it asks.", program.Kind, dir)
		return program.OpenFolder(ctx, dir)
	}
	if err := sandbox.EnsureRunning(ctx, box); err != nil {
		return err
	}
	env.reporter().Warn("while %s is attached, it shares your ssh agent and git credentials with %s, past the gateway", program.Kind, box.Name)
	return program.Attach(ctx, box.Docker.Endpoint, box.Container(), box.Workdir())
}
