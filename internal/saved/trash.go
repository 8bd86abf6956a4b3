package saved

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/state"
	"foundry/worktree"
)

// DraftPrefix and a sandbox's name make a folder of the trash that is being written or removed.
const DraftPrefix = ".draft-"

// trash returns the store. Whoever changes it holds the lock of the sandbox called name.
func trash(host *record.Host, name string) store[TrashEntry] {
	return store[TrashEntry]{
		dir: safefs.Dir(host.Home.Path("trash")), draft: host.Home.Trash(DraftPrefix + name),
		file: "entry.json", version: 3,
	}
}

// TrashEntry is entry.json: a destroyed sandbox, whose files are in the archive beside it.
type TrashEntry struct {
	Version     int               `json:"version"`
	ID          string            `json:"id"`
	DestroyedAt time.Time         `json:"destroyed_at"`
	Size        int64             `json:"size"`
	Sandbox     record.Record     `json:"sandbox"`
	Snapshot    snapshot.Manifest `json:"snapshot"`
	// Merged is the sandbox's commit if that was known to be merged. What the sandbox had fetched is gone with it.
	Merged string `json:"merged_commit,omitempty"`
	// Damage is why entry.json can't be used.
	Damage error `json:"-"`
}

// Archive is the path of the entry's archive.
func (entry TrashEntry) Archive(host *record.Host) string {
	return trash(host, "").path(entry.ID, ArchiveFile)
}

func (entry TrashEntry) checkout(host *record.Host) worktree.Checkout {
	return (&record.Sandbox{Record: entry.Sandbox, Host: host}).Checkout()
}

// Trash lists what can be restored, newest first.
func Trash(host *record.Host) ([]TrashEntry, error) {
	entries, err := TrashEntries(host)
	// The entry of a sandbox that still exists is from a destroy that was killed, and out of date.
	return slices.DeleteFunc(entries, func(entry TrashEntry) bool { return isLive(host, entry) }), err
}

func isLive(host *record.Host, entry TrashEntry) bool {
	if entry.Damage != nil {
		return false
	}
	box, err := host.Read(entry.Sandbox.Name)
	return err == nil && box.ID == entry.ID && box.Phase == record.Ready
}

// ReadEntry reads one entry of the trash.
func ReadEntry(host *record.Host, id string) (TrashEntry, error) {
	return trash(host, "").read(id)
}

// TrashEntries is Trash, with the entries of sandboxes that still exist.
func TrashEntries(host *record.Host) ([]TrashEntry, error) {
	ids, err := host.Home.Names("trash")
	var entries []TrashEntry
	for _, id := range ids {
		if strings.HasPrefix(id, DraftPrefix) {
			continue
		}
		entry, err := ReadEntry(host, id)
		if errors.Is(err, fs.ErrNotExist) && !safefs.Exists(host.Home.Trash(id)) {
			continue
		}
		if err == nil && (entry.ID != id || !record.ValidName(entry.Sandbox.Name)) {
			err = fmt.Errorf("%s doesn't describe its folder", trash(host, "").path(id, "entry.json"))
		}
		if err != nil {
			entry = TrashEntry{ID: id, DestroyedAt: record.ModifiedAfter(time.Time{}, host.Home.Trash(id)), Damage: err}
		}
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, b TrashEntry) int { return b.DestroyedAt.Compare(a.DestroyedAt) })
	return entries, err
}

// WithEntryLock runs use while nothing else restores or removes the entry.
func WithEntryLock(ctx context.Context, host *record.Host, entry TrashEntry, use func() error) error {
	waiting := host.Report.Waiting("another foundry that is working on the trash")
	return state.WithLock(ctx, host.Home.Lock("trash", entry.ID), waiting, use)
}

// RemoveFromTrash deletes an entry for good.
func RemoveFromTrash(ctx context.Context, host *record.Host, entry TrashEntry) error {
	return holdingEntry(ctx, host, entry, func(name string) error { return RemoveLocked(ctx, host, entry, name) })
}

// holdingEntry is WithEntryLock, with the lock of the entry's name as well.
func holdingEntry(ctx context.Context, host *record.Host, entry TrashEntry, use func(name string) error) error {
	name := cmp.Or(entry.Sandbox.Name, entry.ID)
	return WithEntryLock(ctx, host, entry, func() error {
		return host.WithLock(ctx, name, func() error { return use(name) })
	})
}

// RemoveLocked deletes an entry and its refs. The caller holds the entry, and the lock of name.
func RemoveLocked(ctx context.Context, host *record.Host, entry TrashEntry, name string) error {
	if err := trash(host, name).remove(entry.ID); err != nil || entry.Sandbox.ID == "" || isLive(host, entry) {
		return err
	}
	return DropCommits(ctx, host, entry.checkout(host))
}

// FindInTrash returns the newest entry with a name or an id, and fails if that can't be restored.
func FindInTrash(host *record.Host, nameOrID string) (TrashEntry, error) {
	entries, err := Trash(host)
	if err != nil {
		return TrashEntry{}, err
	}
	at := slices.IndexFunc(entries, func(e TrashEntry) bool {
		return e.ID == nameOrID || e.Damage == nil && e.Sandbox.Name == nameOrID
	})
	if at < 0 {
		if _, err := host.Read(nameOrID); record.ValidName(nameOrID) && err == nil {
			return TrashEntry{}, fault.New(fault.NotFound, "%q has not been destroyed", nameOrID).
				Hint("join it with `foundry attach %s`", nameOrID)
		}
		return TrashEntry{}, NotInTrash(nameOrID)
	}
	entry := entries[at]
	if fault.CodeOf(entry.Damage) == state.CodeNewerFormat {
		return entry, entry.Damage
	}
	if entry.Damage != nil || entry.Sandbox.Base == "" {
		return entry, fault.New(state.CodeDamaged, "the settings of %s were lost, so it can't be made again", nameOrID).
			Hint("its files and git directory are in %s", entry.Archive(host))
	}
	return entry, nil
}

// NotInTrash is the error for a name or an id that no entry has.
func NotInTrash(nameOrID string) error {
	return fault.New(fault.NotFound, "the trash has no sandbox with the name or id %q", nameOrID).
		Hint("`foundry list --trash` shows what it has")
}

// DropCommits removes a sandbox's refs from its mirror, and then the objects that only they used.
// A git directory that the user has damaged in another worktree must not keep a sandbox from going.
func DropCommits(ctx context.Context, host *record.Host, checkout worktree.Checkout) error {
	if err := checkout.Refs().Drop(ctx); err != nil {
		return err
	}
	if err := checkout.DropObjects(ctx); err != nil {
		host.Report.Warn("commits of removed sandboxes stay in %s until the next purge: %v",
			checkout.Mirror.WorkDir(), err)
	}
	return nil
}
