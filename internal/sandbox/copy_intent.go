package sandbox

import (
	"context"
	"errors"
	"io/fs"

	"foundry/internal/record"
	"foundry/internal/saved"
	"foundry/state"
)

const (
	copyIntentKind    = "copy"
	copyIntentVersion = 1
)

// copyIntent is a fork or a restore, until its sandbox is whole. The phase Creating is
// seen only by a command that meets that sandbox; this has any command clear it away.
type copyIntent struct {
	Version int    `json:"version"`
	Command string `json:"command"`
	Name    string `json:"name"`
	ID      string `json:"id"`
	// TrashID is the entry that goes once the sandbox is whole.
	TrashID string `json:"trash_id,omitempty"`
}

// withCopyIntent runs fill, which commits the sandbox or leaves it to reserveName's teardown.
func withCopyIntent(ctx context.Context, box *record.Sandbox, command, trashID string, fill func() error) error {
	record := copyIntent{copyIntentVersion, command, box.Name, box.ID, trashID}
	intent, err := state.RecordIntent(ctx, box.Host.Home, copyIntentKind, box.ID, record, nil)
	if err != nil {
		return err
	}
	return errors.Join(fill(), intent.Done())
}

func recoverCopies(ctx context.Context, host *record.Host) error {
	return state.RecoverIntents(host.Home, copyIntentKind, copyIntentVersion, func(stored copyIntent) error {
		box, err := Open(ctx, host, stored.Name)
		if errors.Is(err, record.ErrNoSandbox) || err == nil && box.ID != stored.ID {
			host.Report.Note("the interrupted %s that was making %s is undone", stored.Command, stored.Name)
			return nil
		} else if err != nil {
			return err
		}
		if stored.TrashID != "" {
			entry, err := saved.ReadEntry(host, stored.TrashID)
			if err == nil {
				err = saved.RemoveFromTrash(ctx, host, entry)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		host.Report.Note("the interrupted %s has made %s whole; `foundry start %[2]s` starts it",
			stored.Command, stored.Name)
		return nil
	})
}
