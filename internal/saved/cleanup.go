package saved

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/redact"
	"foundry/internal/safefs"
	"foundry/state"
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

// Expired lists the entries that are older than keep. One of a newer format is left to a newer foundry.
func Expired(host *record.Host, keep time.Duration) ([]TrashEntry, error) {
	entries, err := TrashEntries(host)
	return slices.DeleteFunc(entries, func(entry TrashEntry) bool {
		return time.Since(entry.DestroyedAt) < keep || fault.CodeOf(entry.Damage) == state.CodeNewerFormat
	}), err
}

// ExpireTrash deletes what the trash has kept for longer than the user's setting.
func ExpireTrash(ctx context.Context, host *record.Host) error {
	cfg, err := host.UserConfig()
	if err != nil {
		return err
	}
	entries, err := Expired(host, time.Duration(cfg.Trash.Keep))
	for _, entry := range entries {
		err = errors.Join(err, Expire(ctx, host, entry))
	}
	return err
}

// Expire deletes an entry that nobody has asked to have deleted, and so keeps its unpushed commits.
func Expire(ctx context.Context, host *record.Host, entry TrashEntry) error {
	return holdingEntry(ctx, host, entry, func(name string) error {
		if entry.Sandbox.Source.Key != "" && !isLive(host, entry) && safefs.Exists(host.Home.Trash(entry.ID)) {
			if err := keepUnpushed(ctx, host, entry); err != nil {
				return fmt.Errorf("%s (%s) stays, as its commits can't be kept otherwise: %w", name, entry.ID, err)
			}
		}
		return RemoveLocked(ctx, host, entry, name)
	})
}

func keepUnpushed(ctx context.Context, host *record.Host, entry TrashEntry) error {
	checkout := entry.checkout(host)
	scratch := trash(host, checkout.Name).draft
	return InScratch(scratch, func() error {
		return ReadArchive(entry.Archive(host), func(archive io.Reader) error {
			kept, err := files.KeepUnpushed(ctx, checkout, scratch, archive, entry.Snapshot)
			if err == nil && len(kept) > 0 {
				host.Report.Note("%s has left the trash; its unpushed commits stay in %s, on %s",
					checkout.Name, checkout.Mirror.WorkDir(), strings.Join(kept, ", "))
			}
			return err
		})
	})
}
