package files

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"foundry/internal/crashpoint"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// While it is being removed, a worktree's folder has these prefixes before its name.
const (
	uncheckedPrefix = ".unchecked-"
	removedPrefix   = ".removed-"
)

// Remove implements Files.
func (s Shared) Remove(ctx context.Context, options RemoveOptions) (err error) {
	switch {
	case options.KeepWorktree:
		err = s.keepWorktree()
	case options.Saved != nil:
		err = s.removeSaved(ctx, *options.Saved, options.SavedAt)
	default:
		if err = s.removeFolder(); err == nil && s.hasMirror() {
			_, err = s.Checkout.Unregister(ctx, s.Report, func(string) (bool, error) { return false, nil })
		}
	}
	if err := errors.Join(err, crashpoint.At("teardown.worktree")); err != nil {
		return err
	}
	// The home and the git directory lie side by side.
	return safefs.RemoveAll(filepath.Dir(s.Home))
}

// hasMirror is false if a damaged record doesn't say which mirror is the sandbox's.
func (s Shared) hasMirror() bool { return s.Checkout.Mirror.Source.Key != "" }

// folder is the worktree's folder with a prefix before its name.
func (s Shared) folder(prefix string) string {
	return s.Checkout.Mirror.Home.Worktree(prefix + s.Checkout.Name)
}

func (s Shared) removeFolder() error {
	return errors.Join(safefs.RemoveAll(s.folder("")),
		safefs.RemoveAll(s.folder(uncheckedPrefix)), safefs.RemoveAll(s.folder(removedPrefix)))
}

func (s Shared) keepWorktree() error {
	c := s.Checkout
	if !s.hasMirror() || !safefs.Exists(c.Dir()) || !safefs.Exists(c.HostGitDir()) {
		return nil
	}
	return errors.Join(c.PinGitFile(), c.Keep())
}

// removeSaved removes a worktree that the trash has, less what was done on the host since then.
func (s Shared) removeSaved(ctx context.Context, saved snapshot.Manifest, at time.Time) (err error) {
	c, changed := s.Checkout, false
	if at.IsZero() {
		err = s.removeFolder()
	} else {
		changed, err = s.removeIfUnchanged(ctx, saved, at)
	}
	switch {
	case err != nil:
		return err
	case changed:
		s.Report.Warn("%s was changed after the trash had saved it, so it is kept", c.Dir())
		return s.keepWorktree()
	case !s.hasMirror():
		return nil
	case c.ID == "":
		// With no id, no ref of the trash holds the commits that were made on the host.
		return Retire(ctx, c)
	}
	kept, err := c.Unregister(ctx, s.Report, func(commit string) (bool, error) {
		synced, err := c.Refs().Synced()
		return commit != saved.Host && commit != synced, err
	})
	if kept != "" {
		s.Report.Warn("what was committed on the host after %s was saved is on the branch %s in %s",
			c.Name, kept, c.Mirror.WorkDir())
	}
	return err
}

// removeIfUnchanged moves the folder away before it looks, so that no edit by its path can come in between.
func (s Shared) removeIfUnchanged(ctx context.Context, m snapshot.Manifest, at time.Time) (changed bool, err error) {
	dir, unchecked, removed := s.folder(""), s.folder(uncheckedPrefix), s.folder(removedPrefix)
	err = safefs.WithScratch(removed, func() (err error) {
		if !safefs.Exists(unchecked) {
			if err := safefs.Rename(dir, unchecked); err != nil {
				return safefs.IgnoreMissing(err)
			}
		}
		if changed, err = s.changedSince(ctx, unchecked, m, at); changed || err != nil {
			return errors.Join(err, safefs.Rename(unchecked, dir))
		}
		return safefs.Rename(unchecked, removed)
	})
	return changed, err
}

// changedSince reports whether the files, which lie in dir, or the host's HEAD have changed since a snapshot was begun.
func (s Shared) changedSince(ctx context.Context, dir string, saved snapshot.Manifest, at time.Time) (bool, error) {
	if head, err := s.Checkout.HostHead(); saved.Host != "" && (head != saved.HostHead || err != nil) {
		return true, err
	}
	return snapshot.ChangedSince(ctx, dir, saved, at)
}

// Retire unregisters a worktree whose files are gone. If its branch has commits that the source lacks, they stay, on a
// branch below kept/.
func Retire(ctx context.Context, c worktree.Checkout) error {
	_, err := c.Unregister(ctx, nil, func(commit string) (bool, error) {
		known, err := c.Mirror.Upstream().Commit(ctx, commit)
		return known == "", err
	})
	return err
}
