package run

import (
	"bytes"
	"context"
	"fmt"

	"foundry/internal/capture"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

// tmuxCommand returns a command for the tmux server that has the sandbox's session.
func tmuxCommand(args ...string) []string {
	return append([]string{"tmux", "-u", "-L", "foundry", "-f", record.GuestEtc + "/" + record.TmuxFile}, args...)
}

func newTmuxSession(args ...string) []string {
	return append(tmuxCommand("new-session", "-s", "main"), args...)
}

func newDetachedSession() []string {
	return newTmuxSession("-d", "-x", fmt.Sprint(sessionSize.Columns), "-y", fmt.Sprint(sessionSize.Rows))
}

// exitFailure is one of foundry's own commands that has ended with another code than 0.
type exitFailure struct {
	code   int
	stderr []byte
}

func (e *exitFailure) Error() string {
	return fmt.Sprintf("tmux ended with exit code %d: %s", e.code, bytes.TrimSpace(e.stderr))
}

// runOwn runs one of foundry's own commands for the session, and returns its output. It starts and repairs nothing,
// so the caller may hold the sandbox's lock.
func runOwn(ctx context.Context, box *record.Sandbox, cmd Command) (string, error) {
	ctx, cancel := record.AnswerWithin(ctx, box, record.CheckTimeout)
	defer cancel()
	stdout, stderr := &capture.Head{Limit: 1 << 20}, &capture.Head{Limit: 4 << 10}
	if cmd.Setup = true; !cmd.detached {
		cmd.Stdout, cmd.Stderr = stdout, stderr
	}
	status, err := runWith(ctx, box, sandbox.Guest(box), cmd)
	if err == nil && status.Code != 0 {
		err = &exitFailure{status.Code, stderr.Bytes()}
	}
	return string(stdout.Bytes()), err
}
