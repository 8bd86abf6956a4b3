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
	"foundry/internal/timing"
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
	// A wrecked git directory is not saved, or it would push out the checkpoints that can repair it.
	if every == 0 || time.Since(a.last) < every || note.Fingerprint == a.tried || note.Work == nil {
		return nil
	}
	return box.WithLock(ctx, record.CheckpointLock, func() error {
		if box.Host.IsRewinding(box.Name) || box.Host.IsRebuilding(box.Name) {
			return nil // the files may be half of one state and half of another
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

// watchWork keeps work.json fresh, and takes the automatic checkpoints, for as
// long as the gateway runs. It looks less often the longer nothing changes and
// the more a look costs.
func watchWork(ctx context.Context, box *record.Sandbox) error {
	const (
		tick         = 2 * time.Second
		longestPause = 16 * time.Second
		// The pause after a look is at least this many times as long as the look.
		factorBusy, factorIdle = 30, 500
	)
	settings, err := box.Host.UserConfig()
	if err != nil {
		return err
	}
	saver := autosaver{settings: settings.Checkpoints, last: time.Now()}
	var note status.WorkNote
	var next time.Time
	for pause := tick; timing.Sleep(ctx, tick) == nil; {
		began := time.Now()
		if began.Before(next) && !box.LastUsed().After(note.At) {
			continue
		}
		box, err := box.Host.Read(box.Name)
		if err != nil || box.Damage != nil || box.Phase != record.Ready {
			continue
		}
		before := note.Fingerprint
		note, err = status.LookAtWork(ctx, box, false)
		if note.Fingerprint == before || err != nil {
			pause = min(2*pause, longestPause)
			next = began.Add(max(pause, min(factorIdle*time.Since(began), 5*time.Minute)))
		} else {
			pause, next = tick, began.Add(min(factorBusy*time.Since(began), time.Minute))
		}
		if err == nil {
			err = saver.consider(ctx, box, note)
		}
		logFailure(ctx, "watch the work", err)
	}
	return nil
}
