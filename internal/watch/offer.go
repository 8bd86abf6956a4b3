package watch

import (
	"context"

	"foundry/internal/sandbox"
	"foundry/worktree"
)

func (s *servedGit) OfferedRefs(ctx context.Context) (map[string]worktree.BranchTip, error) {
	return sandbox.OfferedRefs(ctx, s.current())
}
