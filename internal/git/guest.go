package git

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"
)

// Guest is a way into one sandbox, the only place where that sandbox's git directory may be opened. It connects at
// the first call and serves any number of them, also at once, so one piece of work starts at most one container.
type Guest interface {
	// Git runs the image's git in the workspace, and returns its exit code.
	Git(ctx context.Context, cmd GuestCommand) (int, error)
	// TempDir makes a folder in the sandbox that lasts as long as the connection. If file exists, the folder has a
	// copy of it, with the same name and modification time.
	TempDir(ctx context.Context, file string) (string, error)
}

// GuestCommand is one call of git in a sandbox.
type GuestCommand struct {
	// Args come after the program's name, and Env adds to the sandbox's variables.
	Args, Env []string
	// Stdin and Stdout may be nil.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// MaxFileSize bounds each file that the command writes. Zero is no limit.
	MaxFileSize uint64
}

const (
	guestTimeout = 2 * time.Minute
	// largestGuestOutput is enough for an id, a count or a setting. Anything longer is streamed.
	largestGuestOutput = 1 << 20
)

// WithGuestTimeout bounds a sandbox's git, which the sandbox can make hang. Each command gets this deadline, and a
// caller can also put a series of commands under one.
func WithGuestTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	late := fmt.Errorf("git in the sandbox gave no answer within %s", guestTimeout)
	return context.WithTimeoutCause(ctx, guestTimeout, late)
}

func runInGuest(ctx context.Context, g Repo, stdin io.Reader, stdout io.Writer, args []string) error {
	var cancel context.CancelFunc
	if g.Patient {
		ctx, cancel = withTimeout(ctx, defaultTimeout, args[0])
	} else {
		ctx, cancel = WithGuestTimeout(ctx)
	}
	defer cancel()
	if g.Checkout != "" {
		args = append([]string{"-C", g.Checkout}, args...)
	}
	var said tail
	cmd := GuestCommand{Stdin: stdin, Stdout: stdout, Stderr: &said, MaxFileSize: g.MaxFileSize}
	cmd.Args, cmd.Env = commandLine(g, args)
	code, err := g.Guest.Git(ctx, cmd)
	switch {
	case err == nil && code == 0:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return err
	}
	return &guestError{code, strings.TrimSpace(string(said))}
}

// guestError is a command that ran in a sandbox and failed. Its text is the sandbox's.
type guestError struct {
	code   int
	stderr string
}

func (e *guestError) Error() string {
	return fmt.Sprintf("exit code %d in the sandbox: %.4096s", e.code, e.stderr)
}
