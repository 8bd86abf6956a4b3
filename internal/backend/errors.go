package backend

import (
	"context"
	"errors"
	"slices"
	"time"

	"foundry/internal/fault"
)

// The codes of what a back end that does answer may say. One that doesn't gives fault.Engine.
const (
	CodeRefused fault.Code = "engine_refused"
	CodeUnseen  fault.Code = "engine_cannot_see_files"
)

var (
	// ErrNotRunning says that Connect found no running container, and so has started nothing.
	ErrNotRunning = errors.New("the container is not running")
	// ErrSubnetTaken says that another network got a spec's subnet first.
	ErrSubnetTaken = errors.New("the subnet is taken")
)

// Unseen is the failure of a back end that can't see the host's files.
func Unseen(at Endpoint, evidence error) error {
	return fault.New(CodeUnseen, "the Docker engine at %s can't see the worktree: %w", at.Host, evidence).
		Hint("use an engine on this machine, and share the foundry home with its VM " +
			"or set FOUNDRY_HOME to a shared folder")
}

// A lateDeadline begins when its context ends.
type lateDeadline struct {
	begins context.Context
	after  time.Duration
}

type lateDeadlinesKey struct{}

// GiveUpAfter makes each call to a back end under the returned context end at most
// patience after signal has ended. That reaches the calls that ignore cancellation,
// such as a rollback's, so a frozen back end can't hold up Ctrl-C.
func GiveUpAfter(ctx, signal context.Context, patience time.Duration) context.Context {
	earlier, _ := ctx.Value(lateDeadlinesKey{}).([]lateDeadline)
	return context.WithValue(ctx, lateDeadlinesKey{}, append(slices.Clone(earlier), lateDeadline{signal, patience}))
}

// OnGiveUp is how a back end honours GiveUpAfter. It watches one call, until stop.
func OnGiveUp(ctx context.Context, giveUp func(waited time.Duration)) (stop func()) {
	deadlines, _ := ctx.Value(lateDeadlinesKey{}).([]lateDeadline)
	var stops []func() bool
	for _, deadline := range deadlines {
		stops = append(stops, context.AfterFunc(deadline.begins, func() {
			time.AfterFunc(deadline.after, func() { giveUp(deadline.after) })
		}))
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}
