package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"time"

	"foundry/internal/progress"
	"foundry/internal/safefs"
)

// On its way out, a worktree's folder has these prefixes before its name.
const (
	uncheckedPrefix = ".unchecked-"
	removedPrefix   = ".removed-"
)

// Remove deletes the files, the worktree and its branch. What is absent is no error.
func (c Checkout) Remove(ctx context.Context, report progress.Reporter) error {
	if err := c.RemoveFiles(); err != nil {
		return err
	}
	_, err := c.unlink(ctx, report, func(string) (bool, error) { return false, nil })
	return err
}

// RemoveFiles deletes the worktree's folder, whatever is in it.
func (c Checkout) RemoveFiles() (err error) {
	for _, prefix := range []string{"", uncheckedPrefix, removedPrefix} {
		err = errors.Join(err, safefs.RemoveAll(c.Mirror.home.Worktree(prefix+c.Name)))
	}
	return err
}

// RemoveSavedFiles deletes the worktree's folder, unless it has been changed since a snapshot was begun.
// It moves the folder away before it looks, so that no edit by its path can come in between.
func (c Checkout) RemoveSavedFiles(ctx context.Context, saved Snapshot, began time.Time) (changed bool, err error) {
	worktrees, unchecked, removed := safefs.Dir(filepath.Dir(c.Dir())), uncheckedPrefix+c.Name, removedPrefix+c.Name
	if err := safefs.RemoveAll(c.Mirror.home.Worktree(removed)); err != nil {
		return false, err
	}
	if !worktrees.Exists(unchecked) {
		if err := worktrees.Rename(c.Name, worktrees, unchecked); errors.Is(err, fs.ErrNotExist) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	if changed, err = c.changedSince(ctx, unchecked, saved, began); changed || err != nil {
		return changed, errors.Join(err, worktrees.Rename(unchecked, worktrees, c.Name))
	}
	if err := worktrees.Rename(unchecked, worktrees, removed); err != nil {
		return false, err
	}
	return false, safefs.RemoveAll(c.Mirror.home.Worktree(removed))
}

// ChangedSince reports whether the files or the host's commit have changed since a snapshot was begun.
func (c Checkout) ChangedSince(ctx context.Context, saved Snapshot, began time.Time) (bool, error) {
	if saved.Host != "" {
		if tip, err := c.hostTip(); tip != saved.Host || err != nil {
			return true, err
		}
	}
	return c.changedSince(ctx, c.Name, saved, began)
}

func (c Checkout) changedSince(ctx context.Context, folder string, saved Snapshot, began time.Time) (bool, error) {
	// A file's time comes from a clock that lags by a tick. One in the future is no sign of an edit.
	const tick = 10 * time.Millisecond
	recent := func(info fs.FileInfo) bool {
		return info.ModTime().After(began.Add(-tick)) && !info.ModTime().After(time.Now())
	}
	if at, err := c.leftBranch(); saved.Host != "" && (err != nil || at != saved.HostHead) {
		return true, err
	}
	top, err := safefs.Dir(filepath.Dir(c.Dir())).Lstat(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil || recent(top) {
		return true, err
	}
	changed := false
	err = safefs.WalkUnlocking(ctx, c.Mirror.home.Worktree(folder), func(entry safefs.Entry) error {
		if entry.Info.IsDir() && (changed || slices.Contains(saved.Dropped, entry.Path+"/")) {
			return fs.SkipDir
		}
		if errors.Is(entry.Barred, safefs.ErrTooDeep) {
			changed = true // no snapshot has such a folder
			return fs.SkipDir
		}
		if recent(entry.Info) && !slices.Contains(saved.Dropped, entry.Path) {
			changed = true
		}
		return nil
	})
	return changed, err
}

// leftBranch returns the host worktree's HEAD if that has left its branch, as Snapshot.HostHead does.
func (c Checkout) leftBranch() (string, error) {
	at, err := safefs.Dir(c.AdminDir()).ReadFile("HEAD", largestRefFile)
	if errors.Is(err, fs.ErrNotExist) || string(at) == "ref: "+c.hostRef()+"\n" {
		return "", nil
	}
	return string(at), err
}

// RetireSaved drops the records of a worktree whose files are gone. Commits
// that were made on the host after a snapshot stay, on a branch below kept/.
func (c Checkout) RetireSaved(ctx context.Context, saved Snapshot, report progress.Reporter) error {
	kept, err := c.unlink(ctx, report, func(tip string) (bool, error) {
		synced, err := c.workRef(c.ownRef(syncedRef))
		return tip != saved.Host && tip != synced, err
	})
	if kept != "" {
		report.Warn("%s", c.keptOn("what was committed on the host after "+c.Name+" was saved", kept))
	}
	return err
}

// Retire drops the records of a worktree whose files are gone. If its branch
// has commits that the source lacks, they stay, on a branch below kept/.
func (c Checkout) Retire(ctx context.Context) error {
	_, err := c.unlink(ctx, nil, func(tip string) (bool, error) {
		known, err := c.Mirror.upstream().commit(ctx, tip)
		return known == "", err
	})
	return err
}

// keepRule says whether the tip of a branch that is to go has to be kept.
type keepRule func(tip string) (bool, error)

func (c Checkout) unlink(ctx context.Context, report progress.Reporter, keep keepRule) (kept string, err error) {
	if !c.Mirror.exists() || c.Elsewhere() {
		return "", nil
	}
	err = c.Mirror.locked(ctx, report, func() (err error) {
		kept, err = c.forget(ctx, keep)
		return err
	})
	return kept, err
}

// forget drops the worktree's records in work.git, and returns the branch
// that has its tip now, if one does. The caller holds the mirror's lock.
func (c Checkout) forget(ctx context.Context, keep keepRule) (kept string, err error) {
	if err := safefs.RemoveAll(c.AdminDir()); err != nil {
		return "", err
	}
	if err := removeIfPresent(filepath.Join(c.Mirror.WorkDir(), c.hostRef()+".lock")); err != nil {
		return "", err
	}
	tip, err := c.hostTip()
	if err != nil || tip == "" {
		return "", err
	}
	updates := []refUpdate{{name: c.hostRef(), from: tip}}
	if needed, err := keep(tip); err != nil {
		return "", err
	} else if needed {
		kept = c.keptBranch(tip)
		updates = append(updates, refUpdate{name: heads + kept, to: tip})
	}
	if err := c.updateRefs(ctx, updates...); err != nil {
		return "", err
	}
	return kept, nil
}

// keptBranch names the branch for a commit that nothing else would hold. No cleanup takes such a branch.
func (c Checkout) keptBranch(commit string) string { return path.Join("kept", c.Name+"-"+commit[:10]) }

func (c Checkout) keptOn(what, branch string) string {
	return fmt.Sprintf("%s is on the branch %s in %s", what, branch, c.Mirror.WorkDir())
}
