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
	steps := []func(context.Context) error{func(ctx context.Context) error { return recoverMerges(ctx, host) }, func(ctx context.Context) error { return recoverRewinds(ctx, host) }, func(ctx context.Context) error { return recoverCopies(ctx, host) }, func(ctx context.Context) error { return saved.RemoveStoredKeys(ctx, host) }}
	for _, recoverKind := range steps {
		if err := recoverKind(ctx); err != nil && ctx.Err() == nil {
			host.Report.Warn("%v", err)
		}
	}
}

func recoverMerges(ctx context.Context, host *record.Host) error {
	return merge.RecoverMerges(ctx, host.Home, host.Report)
}
