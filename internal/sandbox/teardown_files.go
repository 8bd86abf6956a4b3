package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"foundry/internal/crashpoint"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/saved"
	"foundry/worktree"
)

// removeFiles removes the worktree and what the sandbox has written, less what its record says to keep.
func removeFiles(ctx context.Context, box *record.Sandbox) (err error) {
	checkout := box.Checkout()
	switch {
	case box.Removal.KeepWorktree:
		err = keepWorktree(box)
	case box.Removal.KeepRefs:
		err = removeSaved(ctx, box)
	case box.Source.Key != "":
		err = files.Remove(ctx, checkout, box.Host.Report)
	default:
		err = files.RemoveFiles(checkout)
	}
	if err == nil && box.ID != "" && !box.Removal.KeepRefs {
		err = saved.DropCommits(ctx, box.Host, checkout)
	}
	if err != nil {
		return err
	}
	if err := crashpoint.At("teardown.worktree"); err != nil {
		return err
	}
	return safefs.RemoveAll(box.Path("guest"))
}

func isWorktree(checkout worktree.Checkout) bool {
	return safefs.Exists(checkout.Dir()) && safefs.Exists(checkout.HostGitDir())
}

func keepWorktree(box *record.Sandbox) error {
	checkout := box.Checkout()
	if box.Source.Key == "" || !isWorktree(checkout) {
		return nil
	}
	return errors.Join(checkout.PinGitFile(), checkout.Keep())
}

// removeSaved removes a worktree that the trash has, less what was done on the host since then.
func removeSaved(ctx context.Context, box *record.Sandbox) error {
	checkout, report := box.Checkout(), box.Host.Report
	entry, err := savedEntry(box)
	changed := false
	if err == nil {
		changed, err = files.RemoveSavedFiles(ctx, checkout, entry.Snapshot, entry.DestroyedAt)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = files.RemoveFiles(checkout) // the user has emptied the trash since
	}
	switch {
	case err != nil:
		return err
	case changed:
		report.Warn("%s was changed after the trash had saved it, so it is kept", checkout.Dir())
		return keepWorktree(box)
	case box.Source.Key == "":
		return nil
	case box.ID == "":
		// With no id, no ref of the trash holds the commits that were made on the host.
		return files.Retire(ctx, checkout)
	}
	return files.RetireSaved(ctx, checkout, entry.Snapshot, report)
}

// savedEntry finds the sandbox in the trash.
func savedEntry(box *record.Sandbox) (saved.TrashEntry, error) {
	if box.ID != "" {
		return saved.ReadEntry(box.Host, box.ID)
	}
	entries, err := saved.TrashEntries(box.Host)
	at := slices.IndexFunc(entries, func(e saved.TrashEntry) bool {
		return e.Sandbox.ID == "" && e.Sandbox.Name == box.Name
	})
	if at < 0 {
		return saved.TrashEntry{}, cmp.Or(err, fs.ErrNotExist)
	}
	return entries[at], nil
}
