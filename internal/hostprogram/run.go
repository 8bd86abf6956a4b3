package hostprogram

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"syscall"
	"time"

	"foundry/internal/capture"
)

// Output is the start of what a program printed.
type Output struct{ Stdout, Stderr []byte }

// Run runs a program that has no terminal to ask on, in a folder that no sandbox can write. When ctx ends it kills
// the program's process group, and returns the cause.
func Run(ctx context.Context, env []string, stdin io.Reader, name string, args ...string) (Output, error) {
	cmd := Command(ctx, env, name, args...)
	stdout, stderr := &capture.Head{Limit: 4 << 20}, &capture.Head{Limit: 4 << 10}
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = "/", stdin, stdout, stderr
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err := cmd.Run()
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if errors.Is(err, exec.ErrWaitDelay) {
		err = nil // it has succeeded, and left something running that holds its output open
	}
	return Output{stdout.Bytes(), stderr.Bytes()}, err
}
