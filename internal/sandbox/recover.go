package sandbox

import (
	"context"

	"foundry/internal/record"
	"foundry/internal/saved"
	"foundry/worktree/merge"
)

// Recover finishes or undoes the changes to a checkout that killed commands
// have left half made, and says so. Every command begins with it. What can't be
// recovered yet is only a warning here: the commands that need it refuse.
func Recover(ctx context.Context, host *record.Host) {
	warn := func(err error) {
		if err != nil && ctx.Err() == nil {
			host.Report.Warn("%v", err)
		}
	}
	warn(merge.RecoverMerges(ctx, host.Home, host.Report))
	warn(recoverRewinds(ctx, host))
	warn(recoverCopies(ctx, host))
	warn(saved.RemoveStoredKeys(ctx, host))
}
