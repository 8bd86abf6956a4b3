package push

import (
	"context"

	"foundry/internal/git"
	"foundry/worktree"
)

// Offer makes tips the refs that a refreshed copy has beside the real repository's. Of the repositories where they lie,
// it copies only what they reach. The push policy doesn't take them for published.
func (r *Remote) Offer(ctx context.Context, tips map[string]worktree.BranchTip) error {
	return r.withLock(ctx, func() error {
		held, err := r.copy().Refs(ctx, worktree.OfferedTarget, worktree.OfferedLocal)
		if err != nil {
			return err
		}
		var updates []git.RefUpdate
		for name := range held {
			if _, stays := tips[name]; !stays {
				updates = append(updates, git.RefUpdate{Name: name})
			}
		}
		for name, tip := range tips {
			if held[name] == tip.Commit {
				continue
			}
			id, err := r.copy().Commit(ctx, tip.Commit)
			if id == "" && err == nil {
				err = r.transfer.Fetch(ctx, r.source.WithLogin(r.copy()), tip.GitDir, tip.Commit)
			}
			if err != nil {
				return err
			}
			updates = append(updates, git.RefUpdate{Name: name, To: tip.Commit})
		}
		return r.copy().UpdateRefs(ctx, updates...)
	})
}
