package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"foundry/compose"
)

// asideTimeout bounds what foundry does beside a command.
const asideTimeout = 30 * time.Second

// intervene runs one of foundry's own commands beside a user's, even after ctx
// has ended. It waits for a paused container. One that has stopped needs none.
func (b *Sandbox) intervene(ctx context.Context, container string, args []string, stdout io.Writer) error {
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), asideTimeout, fmt.Errorf("%s did not answer within %s", b.Name, asideTimeout))
	defer cancel()
	engine, err := b.Engine(ctx)
	if err != nil {
		return err
	}
	for {
		code, err := engine.Run(ctx, container, compose.Command{Args: args}, compose.Streams{Stdout: stdout})
		if err == nil && code != 0 {
			return fmt.Errorf("%s could not run a shell beside the command (exit code %d), which may still be running", b.Name, code)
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

// signal sends a signal to a command's process group, if that still exists.
func (b *Sandbox) signal(ctx context.Context, container string, pid int, signal syscall.Signal) error {
	// Numbers differ between macOS and Linux; names don't.
	name := unix.SignalName(signal)[len("SIG"):]
	return b.intervene(ctx, container, []string{"sh", "-c", `kill -"$1" -"$2" || kill -"$1" "$2" || :`, "sh", name, strconv.Itoa(pid)}, nil)
}

// killedForMemory reports whether the container's count of memory kills has passed before.
func (b *Sandbox) killedForMemory(ctx context.Context, container string, before int) bool {
	output := &Capture{Limit: 100}
	err := b.intervene(ctx, container, []string{"sh", "-c", countMemoryKills + "\necho $foundry_kills"}, output)
	now, unread := strconv.Atoi(string(bytes.TrimSpace(output.Bytes())))
	return err == nil && unread == nil && now > before
}

// outlast returns a context that ends with ctx, but not before the verdict is known or overdue.
func (v *verdict) outlast(ctx context.Context) (context.Context, func()) {
	late, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() {
		select {
		case <-v.known:
		case <-time.After(asideTimeout):
		}
		cancel(context.Cause(ctx))
	})
	return late, func() {
		forget()
		cancel(nil)
	}
}
