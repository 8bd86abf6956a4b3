package saved

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/safefs"
)

// AddToTrash saves a sandbox in which nothing runs. It starts over if the user changes the
// worktree meanwhile. If they go on doing so, the teardown notices that too, and keeps the worktree.
// merged is the entry's Merged, and lastSynced the option of the save.
func AddToTrash(ctx context.Context, box *record.Sandbox, merged string, lastSynced bool) (TrashEntry, error) {
	const attempts = 3
	store := trash(box.Host, box.Name)
	entry := TrashEntry{Version: store.version, ID: cmp.Or(box.ID, record.NewID()), Sandbox: box.Record, Merged: merged}
	// An earlier destroy may have been killed after it had saved.
	if err := store.remove(entry.ID); err != nil {
		return entry, err
	}
	base, err := baseToSave(ctx, box)
	if err != nil {
		return entry, err
	}
	entry.Sandbox.Base = cmp.Or(base, box.Base)
	return store.add(entry.ID, func(archive string) (TrashEntry, error) {
		for attempt := 1; ; attempt++ {
			entry.DestroyedAt = time.Now().UTC()
			options := files.SaveOptions{Base: base, Home: true, SkipRecord: isRuntimeFile, LastSynced: lastSynced}
			if attempt < attempts {
				options.UnchangedSince = entry.DestroyedAt
			}
			// A command that the destroy has just ended goes on to sync, which moves both sides' refs.
			err := box.WithLock(ctx, record.SyncLock, func() (err error) {
				entry.Snapshot, entry.Size, err = writeOnce(ctx, box, archive, options)
				return err
			})
			if attempt == attempts || !errors.Is(err, safefs.ErrChanged) {
				return entry, err
			}
		}
	})
}

// baseToSave returns a commit of the mirror's that can stand for the sandbox's base. With "",
// as when the mirror is gone or was cloned anew, every file has to be stored.
func baseToSave(ctx context.Context, box *record.Sandbox) (string, error) {
	checkout := box.Checkout()
	candidates := []string{box.Base}
	if box.ID != "" && safefs.Exists(checkout.HostGitDir()) {
		backup := filepath.Join(checkout.HostGitDir(), record.BackupFile)
		if earlier, err := record.ReadRecord(backup, box.Name); err == nil {
			candidates = append(candidates, earlier.Base)
		}
		tip, err := checkout.HostCommit()
		if err != nil {
			return "", err
		}
		candidates = append(candidates, tip)
	}
	for _, commit := range candidates {
		if has, err := checkout.Mirror.Has(ctx, commit); has || err != nil {
			return commit, err
		}
	}
	return "", nil
}

// isRuntimeFile reports whether a file of the sandbox's folder is made anew by a start, as a
// gateway's key, lock, socket and log are, or ends with the sandbox, as jobs do.
// The rest, such as the audit log, goes to the trash.
func isRuntimeFile(entry safefs.Entry) bool {
	if inEtc, ok := strings.CutPrefix(entry.Path, record.EtcFolder+"/"); ok {
		return inEtc != record.CommandFile
	}
	return strings.HasPrefix(entry.Path, "gateway.") || slices.Contains([]string{
		"guest", "ca.pem", record.ScratchFolder, record.WorkFile, record.StateFile, record.ComposeFile,
		record.JobsFolder,
	}, entry.Path)
}
