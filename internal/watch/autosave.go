package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"foundry/internal/config"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/saved"
	"foundry/internal/status"
)

// automaticRoom bounds the content of one automatic checkpoint, and the size of all of a sandbox's together.
const automaticRoom = 256 << 20

// autosaver takes a checkpoint at intervals, while files change.
type autosaver struct {
	settings config.Checkpoints
	last     time.Time
	tried    string // the fingerprint at the last attempt
}

func (a *autosaver) consider(ctx context.Context, box *record.Sandbox, note status.WorkNote) error {
	every := time.Duration(a.settings.Every)
	// A wrecked git directory is not saved, or it would push out the checkpoints that can mend it.
	if every == 0 || time.Since(a.last) < every || note.Fingerprint == a.tried || note.Work == nil {
		return nil
	}
	return box.WithLock(ctx, record.CheckpointLock, func() error {
		if box.Host.IsRewinding(box.Name) {
			return nil // it was killed, and the files may be half of each
		}
		a.tried = note.Fingerprint
		all, err := saved.ReadCheckpoints(box)
		if err != nil {
			return err
		}
		if count := len(all.Entries); count == 0 && *note.Work == (record.Work{}) ||
			count > 0 && all.Entries[count-1].Fingerprint == note.Fingerprint {
			return nil
		}
		a.last = time.Now()
		_, err = all.Add(ctx, saved.Automatic, "", files.SaveOptions{Running: true, Limit: automaticRoom})
		if err != nil {
			a.tried = ""
			return fmt.Errorf("take an automatic checkpoint: %w", err)
		}
		for _, old := range surplus(all.Entries, a.settings.Keep) {
			err = errors.Join(err, all.Remove(old))
		}
		return err
	})
}

// surplus picks the automatic checkpoints for which there is no more room. The newest always stays.
func surplus(all []saved.CheckpointEntry, keep int64) (old []saved.CheckpointEntry) {
	var count, size int64
	for _, c := range slices.Backward(all) {
		if c.Kind != saved.Automatic {
			continue
		}
		if count, size = count+1, size+c.Size; count > 1 && (count > keep || size > automaticRoom) {
			old = append(old, c)
		}
	}
	return old
}
