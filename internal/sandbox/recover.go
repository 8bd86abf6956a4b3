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
	recoverMerges := func(ctx context.Context, host *record.Host) error {
		return merge.RecoverMerges(ctx, host.Home, host.Report)
	}
	for _, recoverKind := range []func(context.Context, *record.Host) error{
		recoverMerges, recoverRewinds, recoverCopies, saved.RemoveStoredKeys,
	} {
		if err := recoverKind(ctx, host); err != nil && ctx.Err() == nil {
			host.Report.Warn("%v", err)
		}
	}
}
