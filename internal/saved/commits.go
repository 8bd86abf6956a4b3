package saved

import (
	"context"

	"foundry/internal/record"
	"foundry/worktree"
)

// DropCommits removes a sandbox's refs from its mirror, and then the objects that only they used.
// A git directory that the user has damaged in another worktree must not keep a sandbox from going.
func DropCommits(ctx context.Context, host *record.Host, checkout worktree.Checkout) error {
	if err := checkout.Refs().Drop(ctx); err != nil {
		return err
	}
	if err := checkout.DropObjects(ctx); err != nil {
		host.Report.Warn("commits of removed sandboxes stay in %s until the next purge: %v",
			checkout.Mirror.WorkDir(), err)
	}
	return nil
}
