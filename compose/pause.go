package compose

import (
	"context"
	"time"
)

// Pause freezes a container's processes. It first waits for the execs that are
// starting: one that is frozen halfway hangs every later call about the container.
// The caller keeps new ones away.
func (e *Engine) Pause(ctx context.Context, name string) error {
	found, err := e.api.ContainerInspect(ctx, name)
	if err != nil {
		return e.failure("pause the container", err)
	}
	began := time.Now()
	for _, id := range found.ExecIDs {
		if err := e.awaitStart(ctx, id, began); err != nil {
			return err
		}
	}
	return e.failure("pause the container", e.api.ContainerPause(ctx, name))
}

func (e *Engine) awaitStart(ctx context.Context, execID string, since time.Time) error {
	// An exec that nobody has asked to start by then is a killed command's.
	const abandoned = time.Second
	for {
		exec, err := e.api.ContainerExecInspect(ctx, execID)
		switch {
		case IsGone(err):
			return nil
		case err != nil:
			return e.failure("pause the container", err)
		case exec.Pid != 0, !exec.Running && (exec.ExitCode != 0 || time.Since(since) > abandoned):
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
