package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

const (
	trashVersion = 2
	entryFile    = "entry.json"
	archiveFile  = "work.tar.gz"
	// draftPrefix, before a sandbox's name, is a folder of the trash that is being written or removed.
	draftPrefix = ".draft-"

	sectionHome    = "home"
	sectionRecords = "records"
)

// TrashEntry is entry.json: a destroyed sandbox, whose files are in the archive beside it.
type TrashEntry struct {
	Version     int               `json:"version"`
	ID          string            `json:"id"`
	DestroyedAt time.Time         `json:"destroyed_at"`
	Size        int64             `json:"size"`
	Sandbox     Record            `json:"sandbox"`
	Snapshot    worktree.Snapshot `json:"snapshot"`
	// Damage is why entry.json can't be used.
	Damage error `json:"-"`
}

func (b *Sandbox) saveToTrash(ctx context.Context) (entry TrashEntry, err error) {
	home := b.manager.Home
	entry = TrashEntry{Version: trashVersion, ID: cmp.Or(b.ID, newID()), DestroyedAt: time.Now().UTC(), Sandbox: b.Record}
	draft := home.Trash(draftPrefix + b.Name)
	defer func() { err = errors.Join(err, os.RemoveAll(draft)) }()
	// An earlier destroy may have been killed after it had saved.
	if err := b.manager.discard(entry.ID, b.Name); err != nil {
		return entry, err
	}
	if err := os.MkdirAll(draft, 0o700); err != nil {
		return entry, err
	}
	base := b.Base
	if !exists(b.Checkout().AdminDir()) {
		// The mirror may be gone, or cloned anew. Without the base, every file has to be stored.
		if has, err := b.Checkout().Mirror.Has(ctx, base); err != nil {
			return entry, err
		} else if !has {
			base = ""
		}
	}
	archive := filepath.Join(draft, archiveFile)
	err = safefs.WriteArchive(archive, func(archive *safefs.Archive) (err error) {
		// A command that the destroy has just ended goes on to sync, which moves both sides' refs.
		err = b.holding(ctx, syncLock, func() (err error) {
			entry.Snapshot, err = b.Checkout().Save(ctx, archive, base, nil)
			return err
		})
		if err != nil {
			return err
		}
		if err := archive.AddTree(ctx, sectionHome, b.HomeDir(), isCache); err != nil {
			return err
		}
		return archive.AddTree(ctx, sectionRecords, b.Path(), isRuntimeFile)
	})
	if err := errors.Join(err, crashpoint.At("destroy.archived")); err != nil {
		return entry, err
	}
	info, err := os.Stat(archive)
	if err != nil {
		return entry, err
	}
	entry.Size = info.Size()
	if err := state.WriteJSON(filepath.Join(draft, entryFile), entry); err != nil {
		return entry, err
	}
	if err := os.Rename(draft, home.Trash(entry.ID)); err != nil {
		return entry, err
	}
	return entry, state.SyncDir(home.Path("trash"))
}

// isCache reports whether a folder of the sandbox's home holds only what tools download again.
func isCache(entry safefs.Entry) bool {
	return slices.Contains([]string{
		".cache", ".npm", ".yarn/berry/cache", ".pnpm-store", ".local/share/pnpm/store", ".bun/install/cache", "go/pkg",
		".cargo/registry", ".cargo/git", ".rustup/toolchains", ".gradle/caches", ".gradle/wrapper", ".m2/repository", ".nuget/packages",
		".vscode-server/bin", ".cursor-server/bin",
	}, entry.Path)
}

// isRuntimeFile reports whether a file of the sandbox's folder is made anew by a
// start. The rest, such as the audit log, goes to the trash.
func isRuntimeFile(entry safefs.Entry) bool {
	if entry.Path == etcFolder+"/"+commandFile || entry.Path == etcFolder {
		return false
	}
	return slices.Contains([]string{"guest", scratchFolder, workFile, stateFile, composeFile}, entry.Path) ||
		strings.HasPrefix(entry.Path, etcFolder+"/") || isGatewayRuntimeFile(entry.Path)
}

// Trash lists what can be restored, newest first.
func (m *Manager) Trash() ([]TrashEntry, error) {
	entries, err := m.trashEntries()
	// The entry of a sandbox that still exists is from a destroy that was killed, and out of date.
	return slices.DeleteFunc(entries, m.isLive), err
}

func (m *Manager) isLive(entry TrashEntry) bool {
	if entry.Damage != nil {
		return false
	}
	box, err := m.read(entry.Sandbox.Name)
	return err == nil && box.ID == entry.ID && box.Phase == Ready
}

func (m *Manager) trashEntries() ([]TrashEntry, error) {
	ids, err := m.Home.Names("trash")
	var entries []TrashEntry
	for _, id := range ids {
		if strings.HasPrefix(id, draftPrefix) {
			continue
		}
		entry, err := state.ReadJSON[TrashEntry](filepath.Join(m.Home.Trash(id), entryFile), trashVersion)
		if errors.Is(err, fs.ErrNotExist) && !exists(m.Home.Trash(id)) {
			continue
		}
		if err == nil && (entry.ID != id || !validName(entry.Sandbox.Name)) {
			err = fmt.Errorf("%s doesn't describe its folder", filepath.Join(m.Home.Trash(id), entryFile))
		}
		if err != nil {
			entry = TrashEntry{ID: id, DestroyedAt: later(time.Time{}, m.Home.Trash(id)), Damage: err}
		}
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, b TrashEntry) int { return b.DestroyedAt.Compare(a.DestroyedAt) })
	return entries, err
}

// discard removes an entry's folder, whole or not at all. The caller holds the lock of name.
func (m *Manager) discard(id, name string) error {
	draft := m.Home.Trash(draftPrefix + name)
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := os.Rename(m.Home.Trash(id), draft); err != nil {
		return onlyIf(!errors.Is(err, fs.ErrNotExist), err)
	}
	return os.RemoveAll(draft)
}

// withEntry runs use while nothing else restores or removes the entry.
func (m *Manager) withEntry(ctx context.Context, entry TrashEntry, use func() error) error {
	lock, err := state.Acquire(ctx, m.Home.Lock("trash", entry.ID), m.Report.Waiting("another foundry that is working on the trash"))
	if err != nil {
		return err
	}
	return errors.Join(use(), lock.Unlock())
}

// RemoveFromTrash deletes an entry for good.
func (m *Manager) RemoveFromTrash(ctx context.Context, entry TrashEntry) error {
	name := cmp.Or(entry.Sandbox.Name, entry.ID)
	return m.withEntry(ctx, entry, func() error {
		return m.withLock(ctx, name, func() error { return m.forgetEntry(ctx, entry, name) })
	})
}

// forgetEntry deletes an entry and its refs. The caller holds the entry, and the lock of name.
func (m *Manager) forgetEntry(ctx context.Context, entry TrashEntry, name string) error {
	if err := m.discard(entry.ID, name); err != nil || entry.Sandbox.ID == "" || m.isLive(entry) {
		return err
	}
	return (&Sandbox{Record: entry.Sandbox, manager: m}).Checkout().DropRefs(ctx)
}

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
		err = errors.Join(err, m.RemoveFromTrash(ctx, entry))
	}
	return err
}
