package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"foundry/internal/crashpoint"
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

// saveToTrash starts over if the user changes the worktree meanwhile. If they
// go on doing so, the teardown notices that too, and keeps the worktree.
func (b *Sandbox) saveToTrash(ctx context.Context) (entry TrashEntry, err error) {
	const attempts = 3
	home := b.manager.Home
	entry = TrashEntry{Version: trashVersion, ID: cmp.Or(b.ID, newID()), Sandbox: b.Record}
	trash, draft := safefs.Dir(home.Path("trash")), home.Trash(draftPrefix+b.Name)
	defer func() { err = errors.Join(err, safefs.RemoveAll(draft)) }()
	// An earlier destroy may have been killed after it had saved.
	if err := b.manager.discard(entry.ID, b.Name); err != nil {
		return entry, err
	}
	if err := safefs.Dir(draft).Make(0o700); err != nil {
		return entry, err
	}
	base, err := b.baseToSave(ctx)
	if err != nil {
		return entry, err
	}
	entry.Sandbox.Base = cmp.Or(base, b.Base)
	for attempt, changed := 1, true; changed && attempt <= attempts; attempt++ {
		entry.DestroyedAt = time.Now().UTC()
		if entry.Snapshot, err = b.archive(ctx, filepath.Join(draft, archiveFile), base); err == nil {
			changed, err = b.Checkout().ChangedSince(ctx, entry.Snapshot, entry.DestroyedAt)
		}
		if err != nil && !errors.Is(err, safefs.ErrChanged) {
			break
		}
	}
	if err != nil {
		return entry, err
	}
	info, err := safefs.Dir(draft).Lstat(archiveFile)
	if err != nil {
		return entry, err
	}
	entry.Size = info.Size()
	if err := state.WriteJSON(filepath.Join(draft, entryFile), entry); err != nil {
		return entry, err
	}
	if err := trash.Rename(draftPrefix+b.Name, trash, entry.ID); err != nil {
		return entry, err
	}
	return entry, state.SyncDir(string(trash))
}

// baseToSave returns a commit of the mirror's that can stand for the sandbox's base. With "",
// as when the mirror is gone or was cloned anew, every file has to be stored.
func (b *Sandbox) baseToSave(ctx context.Context) (string, error) {
	checkout := b.Checkout()
	candidates := []string{b.Base}
	if b.ID != "" && exists(checkout.AdminDir()) {
		if backup, err := readRecord(filepath.Join(checkout.AdminDir(), backupFile), b.Name); err == nil {
			candidates = append(candidates, backup.Base)
		}
		tip, err := checkout.HostCommit()
		if err != nil {
			return "", err
		}
		candidates = append(candidates, tip)
	}
	for _, commit := range candidates {
		if has, err := checkout.Mirror.Has(ctx, commit); has || err != nil {
			return commit, err
		}
	}
	return "", nil
}

func (b *Sandbox) archive(ctx context.Context, path, base string) (snapshot worktree.Snapshot, err error) {
	err = safefs.WriteArchive(path, func(archive *safefs.Archive) error {
		// A command that the destroy has just ended goes on to sync, which moves both sides' refs.
		err := b.holding(ctx, syncLock, func() (err error) {
			snapshot, err = b.Checkout().Save(ctx, archive, base, nil)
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
	return snapshot, errors.Join(err, crashpoint.At("destroy.archived"))
}

// isCache reports whether a folder of the sandbox's home holds only what tools download again.
func isCache(entry safefs.Entry) bool {
	// pnpm keeps its store here where PNPM_HOME is ~/.local/bin. A program of that name is the user's.
	if entry.Path == ".local/bin/store" {
		return entry.Info.IsDir()
	}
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

func (m *Manager) readEntry(id string) (TrashEntry, error) {
	return state.ReadJSON[TrashEntry](filepath.Join(m.Home.Trash(id), entryFile), trashVersion)
}

func (m *Manager) trashEntries() ([]TrashEntry, error) {
	ids, err := m.Home.Names("trash")
	var entries []TrashEntry
	for _, id := range ids {
		if strings.HasPrefix(id, draftPrefix) {
			continue
		}
		entry, err := m.readEntry(id)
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
	trash, draft := safefs.Dir(m.Home.Path("trash")), m.Home.Trash(draftPrefix+name)
	if err := safefs.RemoveAll(draft); err != nil {
		return err
	}
	if err := trash.Rename(id, trash, draftPrefix+name); err != nil {
		return onlyIf(!errors.Is(err, fs.ErrNotExist), err)
	}
	return safefs.RemoveAll(draft)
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
	return m.holdingEntry(ctx, entry, func(name string) error { return m.forgetEntry(ctx, entry, name) })
}

// holdingEntry is withEntry, with the lock of the entry's name as well.
func (m *Manager) holdingEntry(ctx context.Context, entry TrashEntry, use func(name string) error) error {
	name := cmp.Or(entry.Sandbox.Name, entry.ID)
	return m.withEntry(ctx, entry, func() error { return m.withLock(ctx, name, func() error { return use(name) }) })
}

// forgetEntry deletes an entry and its refs. The caller holds the entry, and the lock of name.
func (m *Manager) forgetEntry(ctx context.Context, entry TrashEntry, name string) error {
	if err := m.discard(entry.ID, name); err != nil || entry.Sandbox.ID == "" || m.isLive(entry) {
		return err
	}
	return m.dropCommits(ctx, (&Sandbox{Record: entry.Sandbox, manager: m}).Checkout())
}
