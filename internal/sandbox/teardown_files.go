package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/saved"
)

// removeFiles removes the worktree and what the sandbox has written, less what its record says to keep.
func removeFiles(ctx context.Context, box *record.Sandbox) error {
	options := files.RemoveOptions{KeepWorktree: box.Removal.KeepWorktree}
	if box.Removal.KeepRefs && !options.KeepWorktree {
		entry, err := savedEntry(box)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		options.Saved, options.SavedAt = &entry.Snapshot, entry.DestroyedAt
	}
	if err := box.Files().Remove(ctx, options); err != nil || box.ID == "" || box.Removal.KeepRefs {
		return err
	}
	return saved.DropCommits(ctx, box.Host, box.Checkout())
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
