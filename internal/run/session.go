package run

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"foundry/internal/capture"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

const commandFile = record.GuestEtc + "/" + record.CommandFile

// sessionProgram runs the sandbox's own command, and keeps its output and exit code.
func sessionProgram() []string {
	return []string{record.GuestRelay, guest.MainArgument, guest.SessionArgument, commandFile, hostpath.GuestHome}
}

// isSessionProgram also knows the script that earlier versions of foundry started.
func isSessionProgram(args []string) bool {
	return slices.Equal(args, sessionProgram()) || slices.Equal(args, []string{"sh", commandFile})
}

// Attach returns the command that joins the sandbox's session, or begins it. If there is no tmux to be had, that is a
// shell, which lasts as long as its terminal. So does pending, which is what BeginSession has left, or nil.
func Attach(ctx context.Context, box *record.Sandbox, pending []string) (Command, error) {
	if len(pending) > 0 {
		return Command{Args: pending}, nil
	}
	image, err := plan.InspectImage(ctx, box)
	if err != nil {
		return Command{}, err
	}
	shell := []string{cmp.Or(box.Settings.Env["SHELL"], image.Shell)}
	if addProgram(ctx, box, "tmux").missing {
		return Command{Args: shell}, nil
	}
	return Command{Args: newTmuxSession("-A"), fallback: shell}, nil
}

// BeginSession runs command, which must be the Request's, in the session that Attach joins. If there is no tmux
// and the caller is about to attach, it starts nothing and returns false: Attach must then be given the command.
func BeginSession(ctx context.Context, box *record.Sandbox, command []string, attaching bool) (begun bool, err error) {
	tmux := addProgram(ctx, box, "tmux")
	// A command that can't be had fails in the session, as any other that is missing.
	if own := addProgram(ctx, box, command[0]); tmux.waited || own.waited {
		defer func() {
			if err != nil {
				err = afterWait{err}
			}
		}()
	}
	// Once the command is on file, a start would take it for an agent to resume.
	if err := sandbox.EnsureRunning(ctx, box); err != nil {
		return false, err
	}
	if err := plan.WriteCommand(box, command); err != nil {
		return false, err
	}
	if err := plan.SendEtc(ctx, box, record.CommandFile); err != nil {
		return false, err
	}
	output := &capture.Head{Limit: 4 << 10}
	args := append(newDetachedSession(), sessionProgram()...)
	status, noTmux := ExitStatus{}, tmux.missing
	if !noTmux {
		status, err = Run(ctx, box, Command{Args: args, Stdout: output, Stderr: output})
		noTmux = fault.CodeOf(err) == CodeNoProgram
	}
	if noTmux && attaching {
		return false, nil
	} else if noTmux {
		status, err = Run(ctx, box, Command{Args: sessionProgram(), detached: true})
	}
	if err == nil && status.Code != 0 {
		err = fmt.Errorf("begin the session: %s", bytes.TrimSpace(output.Bytes()))
	}
	return err == nil, err
}

// NewSandbox creates a sandbox and starts the request's command in its session, or else leaves nothing.
// pending is the command if it is left for Attach to run, as BeginSession decides.
func NewSandbox(
	ctx context.Context, host *record.Host, request plan.Request, attaching bool,
) (box *record.Sandbox, pending []string, err error) {
	if box, err = sandbox.Create(ctx, host, request); err != nil || len(request.Command) == 0 {
		return box, nil, err
	}
	begun, err := BeginSession(ctx, box, request.Command, attaching)
	if err != nil {
		// Nothing has run in it, so there is nothing to save, unless somebody had the time to work in it.
		_, waited := errors.AsType[afterWait](err)
		undone := sandbox.Destroy(context.WithoutCancel(ctx), box, sandbox.DestroyOptions{Purge: !waited})
		return nil, nil, errors.Join(err, undone.Err)
	}
	if begun {
		return box, nil, nil
	}
	return box, request.Command, nil
}

// Rebuild is sandbox.Rebuild, and then starts the amendment's command as NewSandbox does, or else resumes the agent.
func Rebuild(
	ctx context.Context, box *record.Sandbox, amendment plan.Amendment, attaching bool,
) (changes []plan.Change, pending []string, err error) {
	// Whatever keeps the sandbox from answering is no reason not to rebuild it.
	if before, unknown := ReadSession(ctx, box); unknown == nil && before.State == CommandRunning {
		box.Host.Report.Note("the command that %s runs will be ended, as by `foundry stop`", box.Name)
	}
	if changes, err = sandbox.Rebuild(ctx, box, amendment); err != nil {
		return changes, nil, err
	}
	if len(amendment.Command) == 0 {
		return changes, nil, sandbox.Locked(ctx, box, func() error { return sandbox.ResumeAgent(ctx, box, false) })
	}
	// `wait` would take the earlier command's exit code for this one's.
	begun, err := false, sandbox.ForgetExitCode(ctx, box)
	if err == nil {
		begun, err = BeginSession(ctx, box, amendment.Command, attaching)
	}
	if err != nil {
		return changes, nil, fmt.Errorf("%s is rebuilt, but its command did not start: %w", box.Name, err)
	} else if begun {
		return changes, nil, nil
	}
	return changes, amendment.Command, nil
}

// NewSandboxes creates count numbered sandboxes, and returns a sandbox or a failure for each. The first is
// created alone: it fills the caches, and its failure, which would be that of all, is err. Then afterFirst is called.
func NewSandboxes(
	ctx context.Context, host *record.Host, request plan.Request, count int, afterFirst func(),
) (boxes []*record.Sandbox, failures []error, err error) {
	requests, err := plan.FanOut(ctx, host, request, count)
	if err != nil {
		return nil, nil, err
	}
	boxes, failures = make([]*record.Sandbox, count), make([]error, count)
	create := func(i int) { boxes[i], _, failures[i] = NewSandbox(ctx, host, requests[i], false) }
	if create(0); failures[0] != nil {
		return nil, nil, failures[0]
	}
	afterFirst()
	sandbox.InParallel(count-1, func(i int) { create(i + 1) })
	return boxes, failures, nil
}
