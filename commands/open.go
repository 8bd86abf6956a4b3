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

func openCommand(env *Env) *cli.Command {
	var opts openOptions
	return &cli.Command{
		Name: "open", ArgsUsage: "[NAME] [flags]", Usage: "Open a sandbox in your editor",
		Flags: []cli.Flag{
			parsed(&opts.ide, "ide", "use the editor `IDE`: code, cursor or zed", editor.ParseKind).
				completes(oneOf("code", "cursor", "zed")),
			toggle(&opts.host, "host", "open the worktree on the host, outside the sandbox"),
		},
		Action: env.action(0, 1, onSandbox(opts.run)),
	}
}

func (opts *openOptions) run(ctx context.Context, env *Env, box *record.Sandbox) error {
	program, err := editor.Find(opts.ide, opts.host)
	if err != nil {
		return err
	}
	if opts.host || !program.CanAttach() {
		dir, err := presentWorktree(box)
		if err != nil {
			return err
		}
		env.printer.Warnf("%s opens %s outside the sandbox, where its tasks, extensions and language servers "+
			"can run what the sandbox wrote. Don't trust the folder when it asks.", program.Kind, dir)
		return program.OpenFolder(ctx, dir)
	}
	if err := sandbox.EnsureRunning(ctx, box); err != nil {
		return err
	}
	env.printer.Warnf("while %s is attached, it shares your ssh agent and git credentials with %s, past the gateway",
		program.Kind, box.Name)
	return program.Attach(ctx, box.Docker.Endpoint, box.Container(), box.Workdir())
}
