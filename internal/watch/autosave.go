package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"foundry/internal/config"
	"foundry/internal/record"
	"foundry/internal/sandbox"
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
		all, _, err := sandbox.StoredCheckpoints(box)
		if err != nil || len(all) == 0 && *note.Work == (record.Work{}) || len(all) > 0 && all[len(all)-1].Fingerprint == note.Fingerprint {
			return err
		}
		a.last = time.Now()
		taken, err := sandbox.SaveCheckpoint(ctx, box, sandbox.Automatic, "", sandbox.Extent{Limit: automaticRoom})
		if err != nil {
			a.tried = ""
			return fmt.Errorf("take an automatic checkpoint: %w", err)
		}
		for _, old := range surplus(append(all, taken), a.settings.Keep) {
			err = errors.Join(err, sandbox.DropCheckpoint(box, old))
		}
		return err
	})
}

// surplus picks the automatic checkpoints for which there is no more room. The newest always stays.
func surplus(all []sandbox.StoredCheckpoint, keep int64) (old []sandbox.StoredCheckpoint) {
	var count, size int64
	for _, c := range slices.Backward(all) {
		if c.Kind != sandbox.Automatic {
			continue
		}
		if count, size = count+1, size+c.Size; count > 1 && (count > keep || size > automaticRoom) {
			old = append(old, c)
		}
	}
	return old
}
