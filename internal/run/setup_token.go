package run

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/creack/pty"

	"foundry/credentials"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/hostprogram"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/screen"
)

// SetupToken has the user go through `claude setup-token` on cmd's Stdin and Stdout. It returns the token that this
// prints at its end, and doesn't show that. On a host without Claude Code it uses a temporary container.
// takeTerminal is as in a Request.
func SetupToken(
	ctx context.Context, host *record.Host, cmd Command, takeTerminal func(*Command) (release func() error, err error),
) (credentials.Secret, error) {
	const name = "claude"
	start := runOnPTY
	_, err := hostprogram.LookPath(name)
	if errors.Is(err, exec.ErrNotFound) {
		host.Report.Note("this machine has no claude, so its setup-token runs in a temporary container")
		start, err = plan.PrepareAgent(ctx, host, name)
	}
	if err != nil {
		return credentials.Secret{}, err
	}
	release, err := takeTerminal(&cmd)
	if err != nil {
		return credentials.Secret{}, err
	}
	size, output := screen.Size(cmd.Terminal.Size).Bounded(), &tokenScreen{to: cmd.Stdout}
	setup := guest.Command{Args: []string{name, "setup-token"}, Env: cmd.Env, Stdin: cmd.Stdin, Stdout: output}
	setup.Terminal = new(Size(size))
	code, err := start(ctx, setup)
	token, unread := output.finish(ctx, size)
	// A token that has been made is kept, whatever went wrong after that.
	if err = errors.Join(err, unread, release()); token == "" && err == nil {
		err = fault.New(fault.Credential, "`claude setup-token` ended with code %d, and left no token to store", code).
			Hint("try again, or give a token or an API key on stdin: `foundry login claude <FILE`")
	} else if token != "" && err != nil {
		host.Report.Warn("%v", err)
		err = nil
	}
	return credentials.NewSecret(token), err
}

// runOnPTY runs a program of the host's with a terminal of its own, and returns its exit code.
func runOnPTY(ctx context.Context, cmd guest.Command) (int, error) {
	process := hostprogram.Command(ctx, append(os.Environ(), cmd.Env...), cmd.Args[0], cmd.Args[1:]...)
	// The current folder may be a worktree, whose settings a sandbox wrote.
	process.Dir = "/"
	size := pty.Winsize{Cols: uint16(cmd.Terminal.Columns), Rows: uint16(cmd.Terminal.Rows)}
	terminal, err := pty.StartWithSize(process, &size)
	if err != nil {
		return 0, err
	}
	// This fails only once the program has ended.
	go func() { _, _ = io.Copy(terminal, cmd.Stdin) }()
	copied := make(chan error, 1)
	go func() {
		_, err := io.Copy(cmd.Stdout, terminal)
		copied <- fault.OnlyIf(!errors.Is(err, syscall.EIO), err) // how Linux says that the far end is closed
	}()
	err = process.Wait()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		err = context.Cause(ctx)
	}
	select {
	case uncopied := <-copied:
		err = errors.Join(err, uncopied)
	case <-time.After(pipeGrace): // The browser that it started may keep the terminal open.
	}
	return process.ProcessState.ExitCode(), errors.Join(err, terminal.Close())
}
