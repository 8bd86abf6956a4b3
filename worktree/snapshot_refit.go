package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Has reports whether the mirror exists, and has the commit.
func (m *Mirror) Has(ctx context.Context, commit string) (bool, error) {
	if _, err := os.Stat(m.WorkDir()); errors.Is(err, fs.ErrNotExist) || commit == "" {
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
	if _, err := os.Stat(c.index()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := c.host().run(ctx, "read-tree", "HEAD"); err != nil {
		return err
	}
	return hideGitlinks(ctx, c.host())
}

// MendPrivate gives a restored checkout a git directory like the host's, if its own had been deleted.
func (c Checkout) MendPrivate(ctx context.Context, branch string) (err error) {
	if entries, err := os.ReadDir(c.PrivateDir()); err != nil || len(entries) > 0 {
		return err
	}
	private := privateDir{path: c.PrivateDir(), mirror: c.Mirror, branch: branch}
	if c.Mirror.Listing, err = c.Mirror.LastListing(); err != nil {
		return err
	}
	if private.commit, err = c.hostTip(); err != nil {
		return err
	}
	if private.excludes, err = c.Mirror.userExcludes(ctx); err != nil {
		return err
	}
	if err := private.render(); err != nil {
		return err
	}
	// No container has had the directory yet, so the host may still write there.
	pack := filepath.Join(c.PrivateDir(), "objects", "pack", "pack")
	if err := c.Mirror.work().pipe(ctx, strings.NewReader(private.commit+"\n"), nil, "pack-objects", "--revs", "--local", "--quiet", pack); err != nil {
		return err
	}
	return c.host().withEnv("GIT_INDEX_FILE="+filepath.Join(c.PrivateDir(), "index")).run(ctx, "read-tree", private.commit)
}
