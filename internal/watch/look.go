package watch

import (
	"context"

	"foundry/internal/record"
	"foundry/internal/sandbox"
)

// looker keeps the host's copy of the refs fresh, for a sandbox in volumes.
type looker struct{ failing bool }

// look logs only the first of a series of failures, since a link may be down for hours.
func (l *looker) look(ctx context.Context, box *record.Sandbox) (answered bool) {
	err := sandbox.LookIfRunning(ctx, box)
	if !l.failing {
		logFailure(ctx, "look at the refs", err)
	}
	l.failing = err != nil
	return !l.failing
}
