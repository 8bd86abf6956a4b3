package files

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"foundry/internal/git"
	"foundry/internal/progress"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// On its way out, a worktree's folder has these prefixes before its name.
const (
	uncheckedPrefix = ".unchecked-"
	removedPrefix   = ".removed-"
)

// Remove deletes the files, the worktree and its branch. What is absent is no error.
func Remove(ctx context.Context, c worktree.Checkout, report progress.Reporter) error {
	if err := RemoveFiles(c); err != nil {
		return err
	}
	_, err := c.Unlink(ctx, report, func(string) (bool, error) { return false, nil })
	return err
}

// RemoveFiles deletes the worktree's folder, whatever is in it.
func RemoveFiles(c worktree.Checkout) (err error) {
	for _, prefix := range []string{"", uncheckedPrefix, removedPrefix} {
		err = errors.Join(err, safefs.RemoveAll(c.Mirror.Home.Worktree(prefix+c.Name)))
	}
	return err
}

// RemoveSavedFiles deletes the worktree's folder, unless it has been changed since a snapshot was begun.
// It moves the folder away before it looks, so that no edit by its path can come in between.
func RemoveSavedFiles(ctx context.Context, c worktree.Checkout, saved snapshot.Manifest, began time.Time) (changed bool, err error) {
	worktrees, unchecked, removed := safefs.Dir(filepath.Dir(c.Dir())), uncheckedPrefix+c.Name, removedPrefix+c.Name
	if err := safefs.RemoveAll(c.Mirror.Home.Worktree(removed)); err != nil {
		return false, err
	}
	if !worktrees.Exists(unchecked) {
		if err := worktrees.Rename(c.Name, worktrees, unchecked); errors.Is(err, fs.ErrNotExist) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	if changed, err = changedSince(ctx, c, unchecked, saved, began); changed || err != nil {
		return changed, errors.Join(err, worktrees.Rename(unchecked, worktrees, c.Name))
	}
	if err := worktrees.Rename(unchecked, worktrees, removed); err != nil {
		return false, err
	}
	return false, safefs.RemoveAll(c.Mirror.Home.Worktree(removed))
}

// ChangedSince reports whether the files or the host's commit have changed since a snapshot was begun.
func ChangedSince(ctx context.Context, c worktree.Checkout, saved snapshot.Manifest, began time.Time) (bool, error) {
	if saved.Host != "" {
		if tip, err := c.HostBranchTip(); tip != saved.Host || err != nil {
			return true, err
		}
	}
	return changedSince(ctx, c, c.Name, saved, began)
}

func changedSince(ctx context.Context, c worktree.Checkout, folder string, saved snapshot.Manifest, began time.Time) (bool, error) {
	// A file's time comes from a clock that lags by a tick. One in the future is no sign of an edit.
	const tick = 10 * time.Millisecond
	recent := func(info fs.FileInfo) bool {
		return info.ModTime().After(began.Add(-tick)) && !info.ModTime().After(time.Now())
	}
	if at, err := leftBranch(c); saved.Host != "" && (err != nil || at != saved.HostHead) {
		return true, err
	}
	top, err := safefs.Dir(filepath.Dir(c.Dir())).Lstat(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil || recent(top) {
		return true, err
	}
	changed := false
	err = safefs.WalkUnlocking(ctx, c.Mirror.Home.Worktree(folder), func(entry safefs.Entry) error {
		if entry.Info.IsDir() && (changed || slices.Contains(saved.Dropped, entry.Path+"/")) {
			return fs.SkipDir
		}
		if errors.Is(entry.Unreadable, safefs.ErrTooDeep) {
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
func leftBranch(c worktree.Checkout) (string, error) {
	at, err := safefs.Dir(c.HostGitDir()).ReadFile("HEAD", git.LargestRefFile)
	if errors.Is(err, fs.ErrNotExist) || string(at) == "ref: "+c.HostRef()+"\n" {
		return "", nil
	}
	return string(at), err
}

// RetireSaved drops the records of a worktree whose files are gone. Commits
// that were made on the host after a snapshot stay, on a branch below kept/.
func RetireSaved(ctx context.Context, c worktree.Checkout, saved snapshot.Manifest, report progress.Reporter) error {
	kept, err := c.Unlink(ctx, report, func(tip string) (bool, error) {
		synced, err := c.WorkRef(c.OwnRef(worktree.SyncedRef))
		return tip != saved.Host && tip != synced, err
	})
	if kept != "" {
		report.Warn("%s", c.KeptOn("what was committed on the host after "+c.Name+" was saved", kept))
	}
	return err
}

// Retire drops the records of a worktree whose files are gone. If its branch
// has commits that the source lacks, they stay, on a branch below kept/.
func Retire(ctx context.Context, c worktree.Checkout) error {
	_, err := c.Unlink(ctx, nil, func(tip string) (bool, error) {
		known, err := c.Mirror.Upstream().Commit(ctx, tip)
		return known == "", err
	})
	return err
}
