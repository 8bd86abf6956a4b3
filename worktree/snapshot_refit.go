package worktree

import (
	"context"
)

// Has reports whether the mirror exists, and has the commit.
func (m *Mirror) Has(ctx context.Context, commit string) (bool, error) {
	if isMissing(m.WorkDir()) || commit == "" {
		return false, nil
	}
	id, err := m.work().commit(ctx, commit)
	return id != "", err
}

// Refit makes a snapshot fit for Restore although its mirror has been deleted.
// It fetches the source again, and starts the host's side over at base, from
// where a sync brings it up to the sandbox's commits.
func (m *Mirror) Refit(ctx context.Context, snapshot Snapshot, base string, transfer Transfer) (Snapshot, error) {
	if err := m.Update(ctx, transfer); err != nil {
		return snapshot, err
	}
	_, err := m.Commit(ctx, base, transfer)
	snapshot.Host, snapshot.Synced, snapshot.HostHead, snapshot.hostLost = "", base, "", true
	return snapshot, err
}

// mendIndex gives the host's worktree an index, if the snapshot had none to bring back.
func (c Checkout) mendIndex(ctx context.Context) error {
	if !isMissing(c.index()) {
		return nil
	}
	if err := c.host().run(ctx, "read-tree", "HEAD"); err != nil {
		return err
	}
	return hideGitlinks(ctx, c.host())
}
