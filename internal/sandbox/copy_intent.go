package sandbox

import (
	"context"
	"errors"
	"io/fs"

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

// withCopyIntent runs fill, which commits the sandbox or leaves it to claim's teardown.
func (b *Sandbox) withCopyIntent(ctx context.Context, command, trashID string, fill func() error) error {
	record := copyIntent{copyIntentVersion, command, b.Name, b.ID, trashID}
	intent, err := state.RecordIntent(ctx, b.manager.Home, copyIntentKind, b.ID, record, nil)
	if err != nil {
		return err
	}
	return errors.Join(fill(), intent.Done())
}

func (m *Manager) recoverCopies(ctx context.Context) error {
	return state.RecoverIntents(m.Home, copyIntentKind, copyIntentVersion, func(record copyIntent) error {
		box, err := m.Open(ctx, record.Name)
		if errors.Is(err, ErrNoSandbox) || err == nil && box.ID != record.ID {
			m.Report.Note("the interrupted %s that was making %s is undone", record.Command, record.Name)
			return nil
		} else if err != nil {
			return err
		}
		if record.TrashID != "" {
			entry, err := m.readEntry(record.TrashID)
			if err == nil {
				err = m.RemoveFromTrash(ctx, entry)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		m.Report.Note("the interrupted %s has made %s whole; `foundry start %[2]s` starts it", record.Command, record.Name)
		return nil
	})
}
