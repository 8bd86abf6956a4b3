package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/safefs"
)

// Staged is a snapshot that has been unpacked beside the checkout, so that a
// damaged one is found out before anything changes.
type Staged struct {
	places   places
	snapshot Snapshot
}

// Stage unpacks a snapshot below dir, which no sandbox can write.
func (c Checkout) Stage(ctx context.Context, dir, archive string, snapshot Snapshot) (Staged, error) {
	staged := Staged{places{filepath.Join(dir, sectionFiles), filepath.Join(dir, sectionPrivate), filepath.Join(dir, sectionAdmin)}, snapshot}
	var unpacker safefs.Unpacker
	err := c.unpack(ctx, &unpacker, archive, snapshot, staged.places)
	if err := errors.Join(err, unpacker.Close()); err != nil {
		return staged, err
	}
	return staged, clearIndexLock(staged.places.private)
}

// Paths is a set of paths in the worktree.
type Paths map[string]bool

// covers reports whether name is one of the paths, or lies below one.
func (p Paths) covers(name string) bool {
	for ; len(p) > 0 && name != "."; name = path.Dir(name) {
		if p[name] {
			return true
		}
	}
	return false
}

// Overwrites returns the paths whose present content a rewind to s replaces.
func (s Staged) Overwrites(ctx context.Context, c Checkout) (Paths, error) {
	paths := Paths{}
	err := safefs.In(c.Dir(), func(files *safefs.Root) error {
		return safefs.Walk(ctx, s.places.files, func(entry safefs.Entry) error {
			if !entry.Info.IsDir() {
				paths[entry.Path] = true
			} else if now, err := files.Lstat(entry.Path); err == nil && !now.IsDir() {
				paths[entry.Path] = true
			}
			return nil
		})
	})
	return paths, err
}

// clearIndexLock removes the lock of a git that was at work when a snapshot was taken.
func clearIndexLock(private string) error {
	return safefs.In(private, func(root *safefs.Root) error { return root.RemoveAll("index.lock") })
}

// CanRewind refuses while the user is in the middle of something in the host's worktree.
func (c Checkout) CanRewind() error {
	tip, err := c.hostTip()
	if err != nil {
		return err
	}
	reason, err := c.hostObstacle(Standing{Host: tip})
	if err == nil && reason != "" {
		return fault.New(fault.Refused, "%s", reason).Hint("finish or undo that in %s first", c.Dir())
	}
	return err
}

// Rewind puts the files, the private git directory and the host's branch back.
// Ignored build output that is not in the way stays. The caller has saved the present
// state, with what staged overwrites, holds off syncs, and lets nothing run in the sandbox.
func (c Checkout) Rewind(ctx context.Context, staged Staged, present Snapshot) error {
	unsaved, err := c.unsaved(ctx, present)
	if err != nil {
		return err
	}
	for _, mirror := range []safefs.Mirror{
		{From: staged.places.files, To: c.Dir(), Skip: ".git", Spare: unsaved},
		{From: staged.places.private, To: c.PrivateDir(), KeepTimes: true},
	} {
		if err := mirror.Apply(ctx); err != nil {
			return err
		}
	}
	target := staged.snapshot.HostCommit()
	if err := c.rewindIndex(ctx, staged); err != nil {
		return fmt.Errorf("rewind the host's index: %w", err)
	}
	updates := []refUpdate{{c.hostRef(), target, present.Host}, {name: c.ownRef(syncedRef), to: cmp.Or(staged.snapshot.Synced, target)}}
	if present.Host != target {
		updates = append(updates, refUpdate{name: c.ownRef(replacedRef + present.Host), to: present.Host})
	}
	return c.updateRefs(ctx, updates...)
}

// unsaved returns the paths that Save has passed over.
func (c Checkout) unsaved(ctx context.Context, present Snapshot) (map[string]bool, error) {
	paths := map[string]bool{}
	if len(present.Dropped) == 0 {
		return paths, nil
	}
	base, err := c.Mirror.Tree(ctx, present.Base)
	if err != nil {
		return nil, err
	}
	filter, err := c.newOutputFilter(ctx, base, present.Host)
	if err != nil {
		return nil, err
	}
	err = c.walkFiles(ctx, func(entry safefs.Entry) error {
		if filter.defers(entry) {
			paths[entry.Path] = true
		}
		return nil
	})
	kept, _ := filter.verdict()
	for name := range kept {
		delete(paths, name)
	}
	return paths, err
}

func (c Checkout) rewindIndex(ctx context.Context, staged Staged) error {
	draft := filepath.Join(staged.places.admin, "index")
	g := c.host().withEnv("GIT_INDEX_FILE=" + draft)
	// The saved index belongs to the branch only if the host's worktree was on it.
	if _, missing := os.Stat(draft); missing != nil || staged.snapshot.HostHead != "" {
		if err := g.run(ctx, "read-tree", staged.snapshot.HostCommit()); err != nil {
			return err
		}
	}
	if err := hideGitlinks(ctx, g); err != nil {
		return err
	}
	lock := c.index() + ".lock"
	if err := os.Link(draft, lock); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("another git holds %s", lock)
	} else if err != nil {
		return err
	}
	return os.Rename(lock, c.index())
}

// Rebranch puts a restored git directory on a new branch at its present commit,
// and leaves its index alone. No container may be running on it.
func (c Checkout) Rebranch(branch string) error {
	err := safefs.In(c.PrivateDir(), func(private *safefs.Root) error {
		at, err := readHead(private)
		if err != nil {
			return fmt.Errorf("its git directory can't be read: %w", err)
		}
		if at.commit != "" {
			if err := private.Write(heads+branch, strings.NewReader(at.commit+"\n"), 0o644); err != nil {
				return err
			}
		}
		return private.Write("HEAD", strings.NewReader("ref: "+heads+branch+"\n"), 0o644)
	})
	return errors.Join(err, clearIndexLock(c.PrivateDir()))
}

// LastListing is the source's refs as the last fetch saw them.
func (m *Mirror) LastListing() (Listing, error) {
	listing, _, err := m.stored()
	return listing, err
}
