package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"foundry/internal/fault"
	"foundry/internal/safefs"
	"foundry/state"
)

// Expired lists the entries that are older than keep. One of a newer format is left to a newer foundry.
func (m *Manager) Expired(keep time.Duration) ([]TrashEntry, error) {
	entries, err := m.trashEntries()
	return slices.DeleteFunc(entries, func(entry TrashEntry) bool {
		return time.Since(entry.DestroyedAt) < keep || fault.CodeOf(entry.Damage) == state.CodeNewerFormat
	}), err
}

// ExpireTrash deletes what the trash has kept for longer than the user's setting.
func (m *Manager) ExpireTrash(ctx context.Context) error {
	cfg, err := m.UserConfig()
	if err != nil {
		return err
	}
	entries, err := m.Expired(time.Duration(cfg.Trash.Keep))
	for _, entry := range entries {
		err = errors.Join(err, m.expire(ctx, entry))
	}
	return err
}

// expire deletes an entry that nobody has asked to have deleted, and so keeps its unpushed commits.
func (m *Manager) expire(ctx context.Context, entry TrashEntry) error {
	return m.holdingEntry(ctx, entry, func(name string) error {
		if entry.Sandbox.Source.Key != "" && !m.isLive(entry) && exists(m.Home.Trash(entry.ID)) {
			if err := m.keepUnpushed(ctx, entry); err != nil {
				return fmt.Errorf("%s (%s) stays, as its commits can't be kept otherwise: %w", name, entry.ID, err)
			}
		}
		return m.forgetEntry(ctx, entry, name)
	})
}

func (m *Manager) keepUnpushed(ctx context.Context, entry TrashEntry) error {
	checkout := (&Sandbox{Record: entry.Sandbox, manager: m}).Checkout()
	scratch, archive := m.Home.Trash(draftPrefix+checkout.Name), filepath.Join(m.Home.Trash(entry.ID), archiveFile)
	if err := safefs.RemoveAll(scratch); err != nil {
		return err
	}
	kept, err := checkout.KeepUnpushed(ctx, scratch, archive, entry.Snapshot)
	if err == nil && len(kept) > 0 {
		m.Report.Note("%s has left the trash; its unpushed commits stay in %s, on %s",
			checkout.Name, checkout.Mirror.WorkDir(), strings.Join(kept, ", "))
	}
	return errors.Join(err, safefs.RemoveAll(scratch))
}
