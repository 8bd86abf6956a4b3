package saved

import (
	"context"
	"errors"
	"fmt"

	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/redact"
	"foundry/internal/safefs"
)

// keylessFile, in the cache, says that the trash has been searched for keys.
const keylessFile = "keys-removed"

// RemoveStoredKeys takes the keys that earlier versions stored for --redact out of
// the sandboxes, the folder of `foundry run` and the trash.
func RemoveStoredKeys(ctx context.Context, host *record.Host) error {
	names, err := host.Home.Names("sandboxes")
	errs := []error{err, redact.RemoveKeys(host.Home.Path("run"))}
	for _, name := range names {
		errs = append(errs, redact.RemoveKeys(host.Home.Path("sandboxes", name)))
	}
	if err := errors.Join(append(errs, removeKeysFromTrash(ctx, host))...); err != nil {
		return fmt.Errorf("remove the keys that an earlier version stored for --redact: %w", err)
	}
	return nil
}

// removeKeysFromTrash reads the archives of format 1 through, once.
func removeKeysFromTrash(ctx context.Context, host *record.Host) error {
	cache := safefs.Dir(host.Home.Cache())
	if cache.Exists(keylessFile) {
		return nil
	}
	entries, err := TrashEntries(host)
	if err != nil || len(entries) == 0 {
		return err
	}
	for _, entry := range entries {
		if entry.Damage != nil || entry.Version > 1 {
			continue
		}
		failure := WithEntryLock(ctx, host, entry, func() error {
			return redact.RemoveKeysFromArchive(ctx, entry.Archive(host), files.SectionRecords)
		})
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// An archive that can't be read is named once, and not at every command until it expires.
		err = errors.Join(err, failure)
	}
	return errors.Join(err, cache.Make(0o700), cache.WriteFile(keylessFile, nil, 0o600))
}
