package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"

	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

// Command is a user's command.
type Command struct {
	Args, Env []string
	// Dir is where it runs, as the sandbox sees it. Empty means Workdir. It may not lead outside the workspace.
	Dir string
	// ReadOnly runs it where it can write only to a /tmp of its own.
	ReadOnly bool
	// Diagnose blames a memory kill for any failure, and not only for a SIGKILL.
	Diagnose bool
	// WholeTree makes a cancelled context kill all that the command started, and not only its process group.
	// A session's tmux must outlive the attach that began it.
	WholeTree bool
	// Setup says that the sandbox is being started, under its lock, and so needs no repair and no sync.
	Setup bool
	// Any of these may be nil.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal, if set, gives the command a terminal. All output then goes to Stdout.
	Terminal *Terminal
	// Signals are passed on to the command's process group.
	Signals <-chan os.Signal

	// detached leaves it running, and fallback runs in place of Args if there is no such program.
	detached bool
	fallback []string
	// inHome starts it in the home. The other two are the guest's options.
	inHome, ownProgram, hangsUp bool
	// unattended keeps its requests from waiting for a watcher.
	unattended bool
	// job is set for the command of a job.
	job *jobRun
}

// ExitStatus is how a command ended.
type ExitStatus = guest.ExitStatus

// Size is a terminal's size in characters.
type Size = guest.Size

// Terminal describes the user's terminal.
type Terminal struct {
	Size    Size
	Resizes <-chan Size
}

// Run runs a command to its end. If stale state keeps it from starting, Run repairs that and tries once more.
// A command that did start is never run again. Cancelling ctx kills the command.
func Run(ctx context.Context, box *record.Sandbox, cmd Command) (status ExitStatus, err error) {
	if cmd.Setup {
		return runWith(ctx, box, sandbox.Guest(box), cmd)
	}
	if err := sandbox.EnsureRunning(ctx, box); err != nil {
		return status, err
	}
	release, err := box.MarkInUse(ctx)
	if err != nil {
		return status, err
	}
	defer func() { err = errors.Join(err, release()) }()
	if err := sandbox.SyncBriefly(ctx, box); fault.CodeOf(err) == sandbox.CodeGitFileChanged {
		return status, err
	}
	// Any other failure to sync shows again below.
	defer sandbox.SyncOrWarn(context.WithoutCancel(ctx), box)
	if cmd.ReadOnly {
		return runReadOnly(ctx, box, cmd)
	}
	status, err = runWith(ctx, box, sandbox.Guest(box), cmd)
	if !errors.Is(err, guest.ErrUnreachable) || fault.CodeOf(err) == fault.Engine || ctx.Err() != nil {
		return status, err
	}
	if err := sandbox.StartOrWarn(ctx, box); err != nil {
		return status, err
	}
	return runWith(ctx, box, sandbox.Guest(box), cmd)
}

// runWith runs a command in the container that client leads to, and closes client.
func runWith(ctx context.Context, box *record.Sandbox, client *guest.Client, cmd Command) (_ ExitStatus, err error) {
	defer func() { err = errors.Join(err, client.Close()) }()
	inside, err := describe(ctx, box, cmd)
	if err != nil {
		return ExitStatus{}, err
	} else if cmd.job != nil {
		return runJob(ctx, box, client, cmd, inside)
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	// Whoever signals foundry won't wait for a pause to end.
	if paused := client.Paused; paused != nil {
		client.Paused = func(inner context.Context) bool {
			return (ctx.Err() == nil || len(cmd.Signals) == 0) && paused(inner)
		}
	}
	dropped := outlastLink(ctx, box, cmd, &inside)
	process, err := client.Exec(ctx, inside)
	if errors.Is(err, guest.ErrNoProgram) && cmd.fallback != nil {
		inside.Args = cmd.fallback
		process, err = client.Exec(ctx, inside)
	}
	var status ExitStatus
	if err == nil {
		stop := forwardSignals(ctx, box, process, cmd, giveUp)
		status, err = process.Wait()
		stop()
	} else if !errors.Is(err, guest.ErrStillRunning) {
		return explainStart(box, cmd, inside, err)
	}
	if errors.Is(err, guest.ErrStillRunning) && cmd.ReadOnly {
		return status, cmp.Or(context.Cause(ctx), err) // Close removes its container
	} else if errors.Is(err, guest.ErrStillRunning) {
		// A link that has dropped is no reason to end the sandbox's other programs.
		cmd.WholeTree = cmd.WholeTree && !dropped.Load()
		return endWithContainer(ctx, box, cmd, err)
	}
	status.OutOfMemory = status.OutOfMemory && (cmd.Diagnose || status.Code == codeKilled)
	return status, err
}

const codeKilled = 128 + int(syscall.SIGKILL)

func describe(ctx context.Context, box *record.Sandbox, cmd Command) (guest.Command, error) {
	inside := guest.Command{
		Args: cmd.Args, Dir: box.Workdir(), Stdin: cmd.Stdin, Stdout: cmd.Stdout, Stderr: cmd.Stderr,
		Options: guest.Options{
			SpareDaemons: !cmd.WholeTree, Detached: cmd.detached, OwnProgram: cmd.ownProgram, HangsUp: cmd.hangsUp,
			Unattended: cmd.unattended,
		},
	}
	if cmd.Dir != "" {
		inside.Dir, inside.Within = cmd.Dir, hostpath.Workspace
	} else if cmd.inHome {
		inside.Dir = hostpath.GuestHome
	}
	if cmd.Terminal != nil {
		inside.Terminal = &cmd.Terminal.Size
	}
	exposed, err := exposedVariables(ctx, box)
	if err != nil {
		return inside, err
	}
	image, err := plan.InspectImage(ctx, box)
	inside.Env = slices.Concat(exposed, plan.CommandEnvironment(box, image, cmd.Env))
	return inside, err
}

// exposedVariables returns the real values for a command in a sandbox made with --no-isolate-credentials. They come
// from the gateway's memory and go to that one command, so neither foundry nor the engine stores them.
func exposedVariables(ctx context.Context, box *record.Sandbox) (env []string, err error) {
	if !box.Settings.Gateway.ExposeCredentials {
		return nil, nil
	}
	secrets, err := gatewayd.Exposed(ctx, box.Path())
	if errors.Is(err, gatewayd.ErrNotRunning) {
		return nil, nil // EnsureRunning has said that it is degraded.
	}
	for name, secret := range secrets {
		env = append(env, name+"="+secret.Reveal())
	}
	return env, err
}

func explainStart(box *record.Sandbox, cmd Command, inside guest.Command, err error) (ExitStatus, error) {
	switch {
	case errors.Is(err, guest.ErrOutside):
		err = fault.New(fault.Refused, "%s leads outside the workspace", inside.Dir).
			Hint("choose another folder with --cwd")
	case errors.Is(err, guest.ErrNotFound):
		err = fault.New(fault.NotFound, "%s has no folder %s", box.Name, inside.Dir).Hint("choose another with --cwd")
	case errors.Is(err, guest.ErrNoProgram) && cmd.Setup:
		// A set-up fails in the same way whether or not a shell stands between.
		_, err = fmt.Fprintf(cmp.Or(cmd.Stderr, io.Discard), "%s: not found\n", inside.Args[0])
		return ExitStatus{Code: 127}, err
	case errors.Is(err, guest.ErrNoProgram) && cmd.ReadOnly && box.Settings.WritableRoot:
		err = fault.New(CodeNoProgram, "the image %s has no program %q", box.Settings.Image, inside.Args[0]).
			Hint("%s", readOnlyLacks)
	case errors.Is(err, guest.ErrNoProgram):
		err = fault.New(CodeNoProgram, "the image %s has no program %q", box.Settings.Image, inside.Args[0]).
			Hint("for a shell line use `sh -c '...'`; for a missing tool, install it inside or choose another --image")
	}
	return ExitStatus{}, err
}
