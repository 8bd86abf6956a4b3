package sandbox

import (
	"context"
	"errors"
	"fmt"

	"foundry/internal/redact"
	"foundry/internal/safefs"
)

// keylessFile, in the cache, says that the trash has been searched for keys.
const keylessFile = "keys-removed"

// removeStoredKeys takes the keys that earlier versions stored for --redact out of
// the sandboxes, the folder of `foundry run` and the trash.
func (m *Manager) removeStoredKeys(ctx context.Context) error {
	names, err := m.Home.Names("sandboxes")
	errs := []error{err, redact.RemoveKeys(m.Home.Path("run"))}
	for _, name := range names {
		errs = append(errs, redact.RemoveKeys(m.Home.Path("sandboxes", name)))
	}
	if err := errors.Join(append(errs, m.removeKeysFromTrash(ctx))...); err != nil {
		return fmt.Errorf("remove the keys that an earlier version stored for --redact: %w", err)
	}
	return nil
}

// removeKeysFromTrash reads the archives of format 1 through, once.
func (m *Manager) removeKeysFromTrash(ctx context.Context) error {
	cache := safefs.Dir(m.Home.Cache())
	if cache.Exists(keylessFile) {
		return nil
	}
	entries, err := m.trashEntries()
	if err != nil || len(entries) == 0 {
		return err
	}
	for _, entry := range entries {
		if entry.Damage != nil || entry.Version > 1 {
			continue
		}
		failure := m.withEntry(ctx, entry, func() error {
			return redact.RemoveKeysFromArchive(ctx, m.Home.Path("trash", entry.ID, archiveFile), sectionRecords)
		})
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// An archive that can't be read is named once, and not at every command until it expires.
		err = errors.Join(err, failure)
	}
	return errors.Join(err, cache.Make(0o700), cache.WriteFile(keylessFile, nil, 0o600))
}
