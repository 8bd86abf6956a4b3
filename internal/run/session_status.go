package run

import (
	"context"
	"errors"
	"slices"
	"time"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/timing"
)

// SessionState says how the command that a sandbox was made with stands.
type SessionState string

// The states of the command.
const (
	NoCommand      SessionState = "none"
	CommandRunning SessionState = "running"
	CommandExited  SessionState = "exited"
	CommandKilled  SessionState = "killed" // it is gone and left no exit code, as when the sandbox was stopped
)

// SessionStatus is the command that a sandbox was made with. Its JSON is a contract.
type SessionStatus struct {
	State    SessionState `json:"state"`
	ExitCode *int         `json:"exit_code"`
	// Seconds is how long it ran, or has run so far.
	Seconds float64 `json:"seconds"`

	ended time.Time
}

// CodeNoCommand is the code for a sandbox that was made with no command.
const CodeNoCommand fault.Code = "no_command"

func noCommand(box *record.Sandbox) error {
	return fault.New(CodeNoCommand, "%s was made with no command", box.Name).
		Hint("give one after the flags: `foundry new REPO -- COMMAND`")
}

// recordedSession reads the files alone, and so takes a killed command for a running one.
func recordedSession(box *record.Sandbox) (SessionStatus, error) {
	command, err := record.ReadCommand(box)
	if err != nil || command.Begun.IsZero() {
		return SessionStatus{State: NoCommand}, err
	}
	session := SessionStatus{State: CommandRunning, ended: time.Now()}
	if command.ExitCode != nil {
		session = SessionStatus{State: CommandExited, ExitCode: command.ExitCode, ended: command.Ended}
	}
	session.Seconds = max(0, session.ended.Sub(command.Begun).Round(time.Millisecond).Seconds())
	return session, nil
}

// freshSession is recordedSession, but doesn't count on a gateway to have copied the files out of a volume.
func freshSession(ctx context.Context, box *record.Sandbox) (SessionStatus, error) {
	if err := sandbox.CopySession(ctx, box); err != nil {
		return SessionStatus{State: NoCommand}, err
	}
	return recordedSession(box)
}

const (
	pollInterval  = 100 * time.Millisecond
	askGuestEvery = 30 // looks
)

// ReadSession says how the sandbox's command stands.
func ReadSession(ctx context.Context, box *record.Sandbox) (SessionStatus, error) {
	session, err := freshSession(ctx, box)
	if err != nil || session.State != CommandRunning {
		return session, err
	}
	if alive, err := sessionAlive(ctx, box); err != nil || alive {
		return session, err
	}
	// It may have ended in order just now.
	if session, err = freshSession(ctx, box); session.State == CommandRunning {
		session = SessionStatus{State: CommandKilled}
	}
	return session, err
}

// sessionAlive looks for up to a second, since tmux takes a moment to start the command.
func sessionAlive(ctx context.Context, box *record.Sandbox) (_ bool, err error) {
	client := sandbox.Guest(box)
	defer func() { err = errors.Join(err, client.Close()) }()
	for range time.Second / pollInterval {
		status, err := client.Status(ctx)
		switch {
		case errors.Is(err, backend.ErrNotRunning):
			container, err := sandbox.ContainerState(ctx, box)
			return container.Running, err // paused, as for a rewind
		case errors.Is(err, guest.ErrNoAnswer),
			errors.Is(err, guest.ErrUnreachable) && fault.CodeOf(err) == fault.Failed:
			return true, nil // a later look may tell
		case err != nil, slices.ContainsFunc(status.Processes, isSessionProgram):
			return true, err
		}
		time.Sleep(pollInterval)
	}
	return false, nil
}

// WaitForSession waits until the sandbox's command is over, and its output is in the log.
// It calls meanwhile, which may be nil, several times a second.
func WaitForSession(ctx context.Context, box *record.Sandbox, meanwhile func() error) (SessionStatus, error) {
	const logTimeout = 3 * time.Second
	var over time.Time
	for look := 0; ; look++ {
		session, err := recordedSession(box)
		if err == nil && look%askGuestEvery == 0 {
			session, err = ReadSession(ctx, box)
		}
		if wasDestroyed(box) {
			return SessionStatus{State: CommandKilled}, record.NotFound(box.Name)
		}
		if err == nil && session.State == NoCommand {
			err = noCommand(box)
		}
		if session.State == CommandExited && over.IsZero() {
			over = session.ended
		}
		done := session.State == CommandKilled ||
			session.State == CommandExited && (time.Since(over) > logTimeout || logIsComplete(ctx, box))
		if err == nil && meanwhile != nil {
			err = meanwhile()
		}
		if err != nil || done {
			return session, err
		}
		if err := timing.Sleep(ctx, pollInterval); err != nil {
			return session, err
		}
	}
}
