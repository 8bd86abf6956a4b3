package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"foundry/internal/backend"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/timing"
)

// Until is what a wait is for.
type Until string

// The things to wait for.
const (
	UntilExit      Until = "exit"      // the sandbox's command is over
	UntilAttention Until = "attention" // its agent is waiting, idle or exited
)

// WaitOptions say when Wait returns.
type WaitOptions struct {
	Until Until
	// Any returns once one sandbox is ready, and not only when all are.
	Any bool
	// Timeout is no limit if zero.
	Timeout time.Duration
}

// Waited is how a sandbox stood when a wait ended. Its JSON is a contract.
type Waited struct {
	Name string `json:"name"`
	SessionStatus
	Agent record.Agent `json:"agent"`
	// Err is nil if the sandbox is ready.
	Err error `json:"-"`
}

// ErrTimeout is in the Err of a sandbox that was not ready in time.
var ErrTimeout = errors.New("it is still running")

// Wait waits for sandboxes, and changes nothing in them. With Any it returns those that are ready, if there are some.
func Wait(ctx context.Context, boxes []*record.Sandbox, options WaitOptions) ([]Waited, error) {
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if options.Timeout > 0 {
		late := fmt.Errorf("%w after %s", ErrTimeout, options.Timeout)
		defer time.AfterFunc(options.Timeout, func() { stop(late) }).Stop()
	}
	results := make([]Waited, len(boxes))
	var waiters sync.WaitGroup
	for i, box := range boxes {
		waiters.Go(func() {
			if results[i] = WaitForAgent(waiting, box, options.Until); options.Any && results[i].Err == nil {
				// Others that are ready already get the time to say so.
				time.AfterFunc(pollInterval, func() { stop(nil) })
			}
		})
	}
	if waiters.Wait(); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if !options.Any || !slices.ContainsFunc(results, func(w Waited) bool { return w.Err == nil }) {
		return results, nil
	}
	return slices.DeleteFunc(results, func(w Waited) bool {
		if w.Err != nil && !errors.Is(w.Err, context.Cause(waiting)) {
			boxes[0].Host.Report.Warn("%s: %v", w.Name, w.Err)
		}
		return w.Err != nil
	}), nil
}

// WaitForAgent waits for one sandbox.
func WaitForAgent(ctx context.Context, box *record.Sandbox, until Until) Waited {
	w := Waited{Name: box.Name, Agent: record.Agent{State: record.AgentNone}}
	if w.Err = sandbox.Rejoin(ctx, box); w.Err == nil && until == UntilAttention {
		w.Err = w.awaitAttention(ctx, box)
	}
	// Of a command that has exited, the log is to be complete too.
	if w.Err == nil && (until != UntilAttention || w.Agent.ExitCode != nil) {
		w.SessionStatus, w.Err = WaitForSession(ctx, box, nil)
		var unread error
		w.Agent, unread = record.ReadAgent(box, w.State != CommandKilled)
		w.Err = cmp.Or(w.Err, unread)
	}
	if w.Err != nil && ctx.Err() != nil {
		w.Err = context.Cause(ctx)
	}
	return w
}

// awaitAttention leaves in w what it saw last.
func (w *Waited) awaitAttention(ctx context.Context, box *record.Sandbox) (err error) {
	var running bool
	for look := 0; ; look++ {
		if wasDestroyed(box) {
			w.State = CommandKilled
			return record.NotFound(box.Name)
		}
		if look%askGuestEvery == 0 {
			if running, err = w.readLiveness(ctx, box); err != nil {
				return err
			}
		}
		if w.State == CommandRunning {
			if w.SessionStatus, err = recordedSession(box); err != nil {
				return err
			}
		}
		if w.Agent, err = record.ReadAgent(box, running); err != nil {
			return err
		} else if w.Agent.State == record.AgentNone {
			return noCommand(box)
		} else if w.Agent.State.NeedsAttention() {
			return nil
		}
		if err := timing.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// readLiveness reports whether an agent can be running. One that was killed along with its tmux has left no word.
func (w *Waited) readLiveness(ctx context.Context, box *record.Sandbox) (running bool, err error) {
	session, err := ReadSession(ctx, box)
	if err != nil {
		return false, err
	}
	if w.SessionStatus = session; session.State == CommandRunning {
		return true, nil
	}
	client := sandbox.Guest(box)
	status, err := client.Status(ctx)
	if err = errors.Join(err, client.Close()); errors.Is(err, backend.ErrNotRunning) {
		container, err := sandbox.ContainerState(ctx, box)
		return container.Running, err // paused, as for a rewind
	}
	return slices.ContainsFunc(status.Processes, isSessionTmux), err
}

func wasDestroyed(box *record.Sandbox) bool {
	now, gone := box.Host.Read(box.Name)
	return errors.Is(gone, record.ErrNoSandbox) || gone == nil && (now.ID != box.ID || now.Phase != record.Ready)
}
