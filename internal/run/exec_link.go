package run

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"foundry/internal/backend"
	"foundry/internal/guest"
	"foundry/internal/record"
)

// linkPatience is how long a command waits for the link to an engine on another machine to come back.
const linkPatience = 5 * time.Minute

// outlastLink lets a command go on where it was after such a link has dropped. The result says whether it has.
func outlastLink(ctx context.Context, box *record.Sandbox, cmd Command, inside *guest.Command) (dropped *atomic.Bool) {
	dropped = new(atomic.Bool)
	// A terminal passes Ctrl-C on as input, so its user would have no way to end the wait.
	if !box.Docker.Remote() || cmd.Terminal != nil {
		return dropped
	}
	inside.ResumeWithin = linkPatience
	// Nobody else could enforce its time-out.
	if _, hasTimeout := ctx.Deadline(); hasTimeout && cmd.WholeTree {
		inside.EndsWithClient = true
	}
	inside.Reconnect = func(cause error) bool {
		if errors.Is(cause, backend.ErrNotRunning) {
			return false
		}
		if !dropped.Swap(true) {
			box.Host.Report.Warn("the link to %s is down, and foundry waits up to %.0f minutes for it: %v",
				box.Name, linkPatience.Minutes(), cause)
		}
		return true
	}
	return dropped
}
