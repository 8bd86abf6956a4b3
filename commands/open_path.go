package commands

import (
	"context"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"foundry/internal/editor"
	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/sshserver"
)

type openOptions struct {
	ide  editor.Kind
	host bool
}

func openCommand(env *Env) *cli.Command {
	var opts openOptions
	return &cli.Command{
		Name: "open", ArgsUsage: "[NAME] [flags]", Usage: "Open a sandbox in your editor",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags: []cli.Flag{
			parsed(&opts.ide, "ide", "use the editor `IDE`: code, cursor or zed", editor.ParseKind).
				completes(oneOf("code", "cursor", "zed")),
			toggle(&opts.host, "host", "open the worktree on the host, outside the sandbox"),
		},
		Action: env.action(0, 1, onSandbox(opts.run)),
	}
}

func (opts *openOptions) run(ctx context.Context, env *Env, box *record.Sandbox) error {
	if opts.host {
		if err := plan.NeedWorktree(box, "leave out --host, and the editor works inside the sandbox"); err != nil {
			return err
		}
	}
	program, err := editor.Find(opts.ide)
	if err != nil {
		return err
	}
	if !opts.host && !program.CanAttach(box.Docker.Endpoint) {
		unset := sshserver.CheckSetUp(ctx, box.Host.Home, box.Name)
		if unset == nil {
			return openOverSSH(ctx, env, box, program)
		}
		// Only a user who has named Zed gets it on the host.
		if box.InVolumes() || program.Kind == editor.Zed && opts.ide == "" {
			return unset
		}
		box.Host.Report.Note("after `foundry ssh-config >>~/.ssh/config`, %s works inside, over ssh", program.Kind)
	}
	if opts.host || program.Kind == editor.Zed {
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

func openOverSSH(ctx context.Context, env *Env, box *record.Sandbox, program editor.Program) error {
	// The editor would start it too, but without this shell's credentials.
	if err := sandbox.EnsureRunning(ctx, box); err != nil {
		return err
	}
	env.printer.Warnf("%s trusts its server in %s, which the sandbox's programs can change. "+
		"Close the window before an agent goes on there.", program.Kind, box.Name)
	return program.OpenOverSSH(ctx, box.Name+sshserver.Suffix, box.Workdir())
}

func pathCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "path", ArgsUsage: "[NAME] [flags]", Usage: "Print the folder that holds a sandbox's files",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags:        []cli.Flag{env.jsonFlag()},
		Action:       env.action(0, 1, onSandbox(runPath)),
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
	const instead = "`foundry open %[1]s` edits them in place, `foundry cp %[1]s:PATH .` copies some out, " +
		"and `foundry merge %[1]s` brings its commits"
	if err := plan.NeedWorktree(box, fmt.Sprintf(instead, box.Name)); err != nil {
		return "", err
	}
	dir := box.Checkout().Dir()
	if _, err := os.Stat(dir); err != nil {
		return "", fault.New(fault.NotFound, "the worktree of %s can't be found: %w", box.Name, err).
			Hint("`foundry status %s` says more", box.Name)
	}
	return dir, nil
}
