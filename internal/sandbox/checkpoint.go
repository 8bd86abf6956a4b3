package sandbox

import (
	"context"
	"errors"

	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/saved"
)

// withCheckpoints runs use while nothing else changes the sandbox or its checkpoints.
func withCheckpoints(ctx context.Context, box *record.Sandbox, use func(*saved.Checkpoints) error) error {
	return Locked(ctx, box, func() error {
		if box.Damage != nil {
			return box.Damage
		}
		return box.WithLock(ctx, record.CheckpointLock, func() error {
			all, err := saved.ReadCheckpoints(box)
			if err != nil {
				return err
			}
			return use(all)
		})
	})
}

// TakeCheckpoint saves the files, the index and HEAD on the host. It needs no
// container, and changes nothing in the sandbox. An empty label gets a number.
func TakeCheckpoint(ctx context.Context, box *record.Sandbox, label string) (saved.Checkpoint, error) {
	if label != "" && !record.ValidName(label) {
		return saved.Checkpoint{}, fault.New(fault.Usage, "%q is not a valid label", label).
			Hint("%s", fault.HintOf(record.CheckName(label)))
	}
	var taken saved.CheckpointEntry
	err := withCheckpoints(ctx, box, func(all *saved.Checkpoints) error {
		return pauseIfNeeded(ctx, box, func(running bool) (err error) {
			taken, err = all.Add(ctx, saved.Manual, label, files.SaveOptions{Running: running})
			return err
		})
	})
	return taken.Checkpoint, err
}

// pauseIfNeeded saves a sandbox that may be running. Reading a file that nobody may read means
// changing its mode for a moment, so only for that is the sandbox paused. The caller holds its lock.
func pauseIfNeeded(ctx context.Context, box *record.Sandbox, save func(running bool) error) error {
	if err := save(true); !errors.Is(err, safefs.ErrNoPermission) {
		return err
	}
	if box.Stopped {
		return save(false)
	}
	return withPause(ctx, box, func() error { return save(false) })
}

// DeleteCheckpoint removes a checkpoint for good.
func DeleteCheckpoint(ctx context.Context, box *record.Sandbox, label string) (saved.Checkpoint, error) {
	var entry saved.CheckpointEntry
	err := withCheckpoints(ctx, box, func(all *saved.Checkpoints) (err error) {
		if entry, err = all.Find(label); err != nil {
			return err
		}
		return all.Remove(entry)
	})
	return entry.Checkpoint, err
}

// Checkpoints lists the sandbox's checkpoints, oldest first.
func Checkpoints(box *record.Sandbox) ([]saved.Checkpoint, error) {
	all, err := saved.ReadCheckpoints(box)
	if err != nil {
		return nil, err
	}
	list := []saved.Checkpoint{}
	for _, entry := range all.Entries {
		list = append(list, entry.Checkpoint)
	}
	return list, nil
}
