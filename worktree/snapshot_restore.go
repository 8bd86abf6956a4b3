package worktree

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"foundry/internal/safefs"
)

// Restore fills a worktree that Add has made at the snapshot's HostCommit.
func (c Checkout) Restore(ctx context.Context, archive string, snapshot Snapshot) (err error) {
	base, err := c.Mirror.Tree(ctx, snapshot.Base)
	if err != nil {
		return err
	}
	var unpacker safefs.Unpacker
	defer func() { err = errors.Join(err, unpacker.Close()) }()
	files, err := unpacker.Section(sectionFiles, c.Dir())
	if err != nil {
		return err
	}
	for section, dir := range map[string]string{sectionPrivate: c.PrivateDir(), sectionAdmin: c.AdminDir()} {
		if _, err := unpacker.Section(section, dir); err != nil {
			return err
		}
	}
	// The archive may hold a repository that had taken this file's place. Seal sorts that out.
	if err := files.Remove(".git"); err != nil {
		return err
	}
	unchanged := maps.Clone(base.entries)
	err = unpacker.Unpack(ctx, archive, func(section, name string) {
		if section == sectionFiles || section == sectionDeleted {
			delete(unchanged, name)
		}
	})
	if err != nil {
		return err
	}
	err = base.readBlobs(ctx, slices.Sorted(maps.Keys(unchanged)), func(name string, content io.Reader) error {
		if unchanged[name].mode != modeSymlink {
			return safefs.Write(files, name, content, unchanged[name].perm())
		}
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return safefs.Symlink(files, name, string(target))
	})
	if err != nil {
		return err
	}
	if snapshot.HostHead != "" {
		if err := os.WriteFile(filepath.Join(c.AdminDir(), "HEAD"), []byte(snapshot.HostHead), 0o644); err != nil {
			return err
		}
	}
	return c.updateRefs(ctx, refUpdate{name: c.ownRef(syncedRef), to: cmp.Or(snapshot.Synced, snapshot.HostCommit())})
}

// HostCommit is where the host's branch stood.
func (s Snapshot) HostCommit() string { return cmp.Or(s.Host, s.Synced, s.Base) }
