package sandbox

import (
	"context"

	"foundry/worktree"
)

func (m *Manager) recoverMerges(ctx context.Context) error {
	return worktree.RecoverMerges(ctx, m.Home, m.Report)
}
