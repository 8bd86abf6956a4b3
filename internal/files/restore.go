package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// Refetch makes a snapshot fit for Restore although its mirror has been deleted.
// It fetches the source again, and starts the host's side over at base, from
// where a sync brings it up to the sandbox's commits.
func Refetch(ctx context.Context, m *worktree.Mirror, snapshot snapshot.Manifest, base string, transfer git.Transfer) (snapshot.Manifest, error) {
	if err := m.Update(ctx, transfer); err != nil {
		return snapshot, err
	}
	_, err := m.Commit(ctx, base, transfer)
	snapshot.Host, snapshot.Synced, snapshot.HostHead, snapshot.HostLost = "", base, "", true
	return snapshot, err
}

// mendIndex gives the host's worktree an index, if the snapshot had none to bring back.
func mendIndex(ctx context.Context, c worktree.Checkout) error {
	if !safefs.IsMissing(c.IndexFile()) {
		return nil
	}
	if err := c.HostGit().Run(ctx, "read-tree", "HEAD"); err != nil {
		return err
	}
	return worktree.HideGitlinks(ctx, c.HostGit())
}

// Restore fills a worktree that Add has made at the snapshot's HostCommit. The
// caller may have given unpacker sections of its own, and closes it.
func Restore(ctx context.Context, c worktree.Checkout, unpacker *safefs.Unpacker, archive io.Reader, snapshot snapshot.Manifest) error {
	if err := unpack(ctx, c, unpacker, archive, snapshot, places{c.Dir(), c.SandboxGitDir(), c.HostGitDir()}); err != nil {
		return err
	}
	if err := mendIndex(ctx, c); err != nil {
		return err
	}
	if snapshot.HostHead != "" {
		if err := safefs.Dir(c.HostGitDir()).WriteFile("HEAD", []byte(snapshot.HostHead), 0o644); err != nil {
			return err
		}
	}
	return c.UpdateRefs(ctx, worktree.RefUpdate{Name: c.OwnRef(worktree.SyncedRef), To: cmp.Or(snapshot.Synced, snapshot.HostCommit())})
}

// places are the folders that a snapshot is unpacked into.
type places struct{ files, private, admin string }

func unpack(ctx context.Context, c worktree.Checkout, unpacker *safefs.Unpacker, archive io.Reader, manifest snapshot.Manifest, to places) (err error) {
	base := &git.Tree{Repo: c.Mirror.Work()}
	if manifest.Base != "" {
		if base, err = c.Mirror.Tree(ctx, manifest.Base); err != nil {
			return err
		}
	}
	files, err := unpacker.Section(snapshot.SectionFiles, to.files)
	if err != nil {
		return err
	}
	for section, dir := range map[string]string{snapshot.SectionPrivate: to.private, snapshot.SectionAdmin: to.admin} {
		if section == snapshot.SectionAdmin && manifest.HostLost {
			continue
		}
		if _, err := unpacker.Section(section, dir); err != nil {
			return err
		}
	}
	// The archive may hold a repository that had taken this file's place. Seal sorts that out.
	if err := files.Remove(".git"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	unpacker.Skip = snapshot.IsGitLock
	unchanged := maps.Clone(base.Entries)
	err = unpacker.Unpack(ctx, archive, func(section, name string) {
		if section == snapshot.SectionFiles || section == snapshot.SectionDeleted {
			delete(unchanged, name)
		}
	})
	if err != nil {
		return err
	}
	return base.ReadBlobs(ctx, slices.Sorted(maps.Keys(unchanged)), func(name string, content io.Reader) error {
		if unchanged[name].Mode != git.ModeSymlink {
			return files.Write(name, content, unchanged[name].Perm(manifest.Umask))
		}
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return files.Symlink(name, string(target))
	})
}
