package sandbox

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"foundry/compose"
	"foundry/internal/proctree"
)

// intervene runs one of foundry's own scripts beside a user's command, even after
// ctx has ended. It waits for a paused container. One that has stopped needs none.
func (b *Sandbox) intervene(ctx context.Context, container, script string, args ...string) error {
	ctx, cancel := b.answerWithin(context.WithoutCancel(ctx), checkTimeout)
	defer cancel()
	engine, err := b.Engine(ctx)
	if err != nil {
		return err
	}
	for {
		code, err := b.check(ctx, container, &Capture{}, script, args...)
		if err == nil && code != 0 {
			return fmt.Errorf("%s could not run a shell beside the command (exit code %d)", b.Name, code)
		}
		if !compose.IsNotRunning(err) {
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
func (b *Sandbox) killTree(ctx context.Context, container string, mark proctree.Mark, pid int, signals <-chan os.Signal) error {
	const longestPause = 10 * time.Minute
	ctx = context.WithoutCancel(ctx)
	engine, err := b.Engine(ctx)
	for began := time.Now(); err == nil; {
		hindered := b.intervene(ctx, container, proctree.KillScript, string(mark), strconv.Itoa(pid))
		if hindered == nil {
			return nil
		}
		var condition compose.Condition
		switch condition, err = engine.Inspect(ctx, container); {
		case err != nil:
		case condition.Paused && len(signals) == 0 && time.Since(began) < longestPause:
		default:
			if err = engine.Kill(ctx, container); err == nil {
				b.manager.Report.Warn("all programs in %s were ended, since the command alone could not be: %v", b.Name, hindered)
				return nil
			}
		}
	}
	return fmt.Errorf("the command may still be running: %w", err)
}

// signal sends a signal to a command's process group, if that still exists.
func (b *Sandbox) signal(ctx context.Context, container string, pid int, signal syscall.Signal) error {
	// Numbers differ between macOS and Linux; names don't.
	name := unix.SignalName(signal)[len("SIG"):]
	return b.intervene(ctx, container, `kill -"$1" -"$2" || kill -"$1" "$2" || :`, name, strconv.Itoa(pid))
}

// killedForMemory reports whether the container's count of memory kills has passed before.
func (b *Sandbox) killedForMemory(ctx context.Context, container string, before int) bool {
	now, err := b.memoryKills(context.WithoutCancel(ctx), container)
	return err == nil && now > before
}

// memoryKills counts the processes that the kernel has killed for memory since the container started.
func (b *Sandbox) memoryKills(ctx context.Context, container string) (kills int, err error) {
	output := &Capture{Limit: 100}
	if _, err = b.check(ctx, container, output, countMemoryKills+"\necho $foundry_kills"); err == nil {
		_, err = fmt.Sscan(string(output.Bytes()), &kills)
	}
	if err != nil {
		return 0, fmt.Errorf("look for out-of-memory kills: %w", err)
	}
	return kills, nil
}

// outlast returns a context that ends with ctx, but not before the verdict is known or overdue.
func (v *verdict) outlast(ctx context.Context) (context.Context, func()) {
	late, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() {
		select {
		case <-v.known:
		case <-time.After(checkTimeout):
		}
		cancel(context.Cause(ctx))
	})
	return late, func() {
		forget()
		cancel(nil)
	}
}
