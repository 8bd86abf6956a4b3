package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"foundry/internal/backend"
	"foundry/internal/capture"
	"foundry/internal/proctree"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

// execInternal runs one of foundry's own scripts beside a user's command, even after
// ctx has ended. It waits for a paused container. One that has stopped needs none.
func execInternal(ctx context.Context, box *record.Sandbox, container backend.ID, script string, args ...string) error {
	ctx, cancel := record.AnswerWithin(context.WithoutCancel(ctx), box, record.CheckTimeout)
	defer cancel()
	engine, err := box.Engine(ctx)
	if err != nil {
		return err
	}
	for {
		code, err := sandbox.Check(ctx, box, container, &capture.Head{}, script, args...)
		if err == nil && code != 0 {
			return fmt.Errorf("%s could not run a shell beside the command (exit code %d)", box.Name, code)
		}
		if !errors.Is(err, backend.ErrNotRunning) {
			return err
		}
		if condition, err := engine.Inspect(ctx, container); err != nil || !condition.Running {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// killTree ends a command and all that it started. The agent can hinder the
// script that does so, and then the whole container has to go. One that the host
// has paused is waited for, unless one of signals says otherwise.
func killTree(ctx context.Context, box *record.Sandbox, container backend.ID, mark proctree.Mark, pid int, signals <-chan os.Signal) error {
	const longestPause = 10 * time.Minute
	ctx = context.WithoutCancel(ctx)
	engine, err := box.Engine(ctx)
	for began := time.Now(); err == nil; {
		hindered := execInternal(ctx, box, container, proctree.KillScript, string(mark), strconv.Itoa(pid))
		if hindered == nil {
			return nil
		}
		var condition backend.Status
		switch condition, err = engine.Inspect(ctx, container); {
		case err != nil:
		case condition.Paused && len(signals) == 0 && time.Since(began) < longestPause:
		default:
			if err = engine.Stop(ctx, container, 0); err == nil {
				box.Host.Report.Warn("all programs in %s were ended, since the command alone could not be: %v", box.Name, hindered)
				return nil
			}
		}
	}
	return fmt.Errorf("the command may still be running: %w", err)
}

// signal sends a signal to a command's process group, if that still exists.
func signal(ctx context.Context, box *record.Sandbox, container backend.ID, pid int, signal syscall.Signal) error {
	// Numbers differ between macOS and Linux; names don't.
	name := unix.SignalName(signal)[len("SIG"):]
	return execInternal(ctx, box, container, `kill -"$1" -"$2" || kill -"$1" "$2" || :`, name, strconv.Itoa(pid))
}

// killedForMemory reports whether the container's count of memory kills has passed before.
func killedForMemory(ctx context.Context, box *record.Sandbox, container backend.ID, before int) bool {
	now, err := sandbox.MemoryKills(context.WithoutCancel(ctx), box, container)
	return err == nil && now > before
}

// outlast returns a context that ends with ctx, but not before the verdict is known or overdue.
func (v *verdict) outlast(ctx context.Context) (context.Context, func()) {
	late, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() {
		select {
		case <-v.known:
		case <-time.After(record.CheckTimeout):
		}
		cancel(context.Cause(ctx))
	})
	return late, func() {
		forget()
		cancel(nil)
	}
}
