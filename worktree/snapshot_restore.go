package worktree

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"foundry/internal/safefs"
)

// Restore fills a worktree that Add has made at the snapshot's HostCommit. The
// caller may have given unpacker sections of its own, and closes it.
func (c Checkout) Restore(ctx context.Context, unpacker *safefs.Unpacker, archive string, snapshot Snapshot) error {
	if err := c.unpack(ctx, unpacker, archive, snapshot, places{c.Dir(), c.PrivateDir(), c.AdminDir()}); err != nil {
		return err
	}
	if err := c.mendIndex(ctx); err != nil {
		return err
	}
	if snapshot.HostHead != "" {
		if err := safefs.Dir(c.AdminDir()).WriteFile("HEAD", []byte(snapshot.HostHead), 0o644); err != nil {
			return err
		}
	}
	return c.updateRefs(ctx, refUpdate{name: c.ownRef(syncedRef), to: cmp.Or(snapshot.Synced, snapshot.HostCommit())})
}

// places are the folders that a snapshot is unpacked into.
type places struct{ files, private, admin string }

func (c Checkout) unpack(ctx context.Context, unpacker *safefs.Unpacker, archive string, snapshot Snapshot, to places) (err error) {
	base := &Tree{repo: c.Mirror.work()}
	if snapshot.Base != "" {
		if base, err = c.Mirror.Tree(ctx, snapshot.Base); err != nil {
			return err
		}
	}
	files, err := unpacker.Section(sectionFiles, to.files)
	if err != nil {
		return err
	}
	for section, dir := range map[string]string{sectionPrivate: to.private, sectionAdmin: to.admin} {
		if section == sectionAdmin && snapshot.hostLost {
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
	unpacker.Skip = isGitLock
	unchanged := maps.Clone(base.entries)
	err = unpacker.Unpack(ctx, archive, func(section, name string) {
		if section == sectionFiles || section == sectionDeleted {
			delete(unchanged, name)
		}
	})
	if err != nil {
		return err
	}
	return base.readBlobs(ctx, slices.Sorted(maps.Keys(unchanged)), func(name string, content io.Reader) error {
		if unchanged[name].mode != modeSymlink {
			return files.Write(name, content, unchanged[name].perm(snapshot.Umask))
		}
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return files.Symlink(name, string(target))
	})
}

// HostCommit is where the host's branch stood.
func (s Snapshot) HostCommit() string { return cmp.Or(s.Host, s.Synced, s.Base) }

// AdoptRefs copies the replaced and diverged commits that another id had.
func (c Checkout) AdoptRefs(ctx context.Context, from string) error {
	prefix := ownRefs + from + "/"
	refs, err := c.Mirror.work().output(ctx, "for-each-ref", "--format=%(objectname) %(refname)", prefix+replacedRef, prefix+sandboxRef)
	if err != nil || refs == "" {
		return err
	}
	var updates []refUpdate
	for line := range strings.SplitSeq(refs, "\n") {
		id, name, _ := strings.Cut(line, " "+prefix)
		updates = append(updates, refUpdate{name: c.ownRef(name), to: id})
	}
	return c.updateRefs(ctx, updates...)
}
