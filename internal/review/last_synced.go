package review

import (
	"context"
	"errors"
	"fmt"
	"time"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/worktree"
)

// syncOrLast is sandbox.Sync. If the sandbox's volumes are out of reach, it offers the last commit that was synced.
// With accept it returns that one, and a warning that says how old it is.
func syncOrLast(
	ctx context.Context, box *record.Sandbox, accept bool,
) (synced worktree.SyncStatus, stale string, err error) {
	synced, unreachable := sandbox.Sync(ctx, box)
	if !sandbox.OutOfReach(box, unreachable) || ctx.Err() != nil {
		return synced, "", unreachable
	}
	commit, at, unknown := worktree.LastSynced(box.Checkout())
	if synced, err = box.Checkout().SyncStatus(); err != nil || unknown != nil {
		return synced, "", errors.Join(unreachable, unknown, err)
	}
	last := fmt.Sprintf("its last synced commit, %.10s", commit)
	if !at.IsZero() {
		last += fmt.Sprintf(", which was its newest %s ago", max(0, time.Since(at)).Round(time.Second))
	}
	if !accept {
		return synced, "", fault.New(fault.Engine, "the commits of %s are out of reach: %w", box.Name, unreachable).
			Hint("try again later, or add --last-synced to take %s", last)
	}
	synced.State, synced.Reason, synced.Sandbox, synced.Host = worktree.InSync, "", commit, commit
	return synced, fmt.Sprintf("%s is out of reach and may have newer work, so this is %s", box.Name, last), nil
}
