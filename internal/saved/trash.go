package saved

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
	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/state"
)

const (
	trashVersion = 2
	entryFile    = "entry.json"
	ArchiveFile  = "work.tar.gz"
	// DraftPrefix, before a sandbox's name, is a folder of the trash that is being written or removed.
	DraftPrefix = ".draft-"

	SectionHome    = "home"
	SectionRecords = "records"
)

// TrashEntry is entry.json: a destroyed sandbox, whose files are in the archive beside it.
type TrashEntry struct {
	Version     int               `json:"version"`
	ID          string            `json:"id"`
	DestroyedAt time.Time         `json:"destroyed_at"`
	Size        int64             `json:"size"`
	Sandbox     record.Record     `json:"sandbox"`
	Snapshot    snapshot.Manifest `json:"snapshot"`
	// Damage is why entry.json can't be used.
	Damage error `json:"-"`
}

// SaveToTrash starts over if the user changes the worktree meanwhile. If they
// go on doing so, the teardown notices that too, and keeps the worktree.
func SaveToTrash(ctx context.Context, box *record.Sandbox) (entry TrashEntry, err error) {
	const attempts = 3
	home := box.Host.Home
	entry = TrashEntry{Version: trashVersion, ID: cmp.Or(box.ID, record.NewID()), Sandbox: box.Record}
	trash, draft := safefs.Dir(home.Path("trash")), home.Trash(DraftPrefix+box.Name)
	defer func() { err = errors.Join(err, safefs.RemoveAll(draft)) }()
	// An earlier destroy may have been killed after it had saved.
	if err := discard(box.Host, entry.ID, box.Name); err != nil {
		return entry, err
	}
	if err := safefs.Dir(draft).Make(0o700); err != nil {
		return entry, err
	}
	base, err := baseToSave(ctx, box)
	if err != nil {
		return entry, err
	}
	entry.Sandbox.Base = cmp.Or(base, box.Base)
	for attempt, changed := 1, true; changed && attempt <= attempts; attempt++ {
		entry.DestroyedAt = time.Now().UTC()
		if entry.Snapshot, err = archiveAll(ctx, box, filepath.Join(draft, ArchiveFile), base); err == nil {
			changed, err = files.ChangedSince(ctx, box.Checkout(), entry.Snapshot, entry.DestroyedAt)
		}
		if err != nil && !errors.Is(err, safefs.ErrChanged) {
			break
		}
	}
	if err != nil {
		return entry, err
	}
	info, err := safefs.Dir(draft).Lstat(ArchiveFile)
	if err != nil {
		return entry, err
	}
	entry.Size = info.Size()
	if err := state.WriteJSON(filepath.Join(draft, entryFile), entry); err != nil {
		return entry, err
	}
	if err := trash.Rename(DraftPrefix+box.Name, trash, entry.ID); err != nil {
		return entry, err
	}
	return entry, state.SyncDir(string(trash))
}

// baseToSave returns a commit of the mirror's that can stand for the sandbox's base. With "",
// as when the mirror is gone or was cloned anew, every file has to be stored.
func baseToSave(ctx context.Context, box *record.Sandbox) (string, error) {
	checkout := box.Checkout()
	candidates := []string{box.Base}
	if box.ID != "" && safefs.Exists(checkout.HostGitDir()) {
		if backup, err := record.ReadRecord(filepath.Join(checkout.HostGitDir(), record.BackupFile), box.Name); err == nil {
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

func archiveAll(ctx context.Context, box *record.Sandbox, path, base string) (snapshot snapshot.Manifest, err error) {
	err = safefs.WriteArchive(path, func(archive *safefs.Archive) error {
		// A command that the destroy has just ended goes on to sync, which moves both sides' refs.
		err := box.WithLock(ctx, record.SyncLock, func() (err error) {
			snapshot, err = files.Save(ctx, box.Checkout(), archive, base, nil)
			return err
		})
		if err != nil {
			return err
		}
		if err := archive.AddTree(ctx, SectionHome, box.HomeDir(), IsCache); err != nil {
			return err
		}
		return archive.AddTree(ctx, SectionRecords, box.Path(), isRuntimeFile)
	})
	return snapshot, errors.Join(err, crashpoint.At("destroy.archived"))
}

// IsCache reports whether a folder of the sandbox's home holds only what tools download again.
func IsCache(entry safefs.Entry) bool {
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
	if entry.Path == record.EtcFolder+"/"+record.CommandFile || entry.Path == record.EtcFolder {
		return false
	}
	return slices.Contains([]string{"guest", record.ScratchFolder, record.WorkFile, record.StateFile, record.ComposeFile}, entry.Path) ||
		strings.HasPrefix(entry.Path, record.EtcFolder+"/") || isGatewayRuntimeFile(entry.Path)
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

func ReadEntry(host *record.Host, id string) (TrashEntry, error) {
	return state.ReadJSON[TrashEntry](filepath.Join(host.Home.Trash(id), entryFile), trashVersion)
}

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
			err = fmt.Errorf("%s doesn't describe its folder", filepath.Join(host.Home.Trash(id), entryFile))
		}
		if err != nil {
			entry = TrashEntry{ID: id, DestroyedAt: record.ModifiedAfter(time.Time{}, host.Home.Trash(id)), Damage: err}
		}
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, box TrashEntry) int { return box.DestroyedAt.Compare(a.DestroyedAt) })
	return entries, err
}

// discard removes an entry's folder, whole or not at all. The caller holds the lock of name.
func discard(host *record.Host, id, name string) error {
	trash, draft := safefs.Dir(host.Home.Path("trash")), host.Home.Trash(DraftPrefix+name)
	if err := safefs.RemoveAll(draft); err != nil {
		return err
	}
	if err := trash.Rename(id, trash, DraftPrefix+name); err != nil {
		return fault.OnlyIf(!errors.Is(err, fs.ErrNotExist), err)
	}
	return safefs.RemoveAll(draft)
}

// WithEntry runs use while nothing else restores or removes the entry.
func WithEntry(ctx context.Context, host *record.Host, entry TrashEntry, use func() error) error {
	lock, err := state.Acquire(ctx, host.Home.Lock("trash", entry.ID), host.Report.Waiting("another foundry that is working on the trash"))
	if err != nil {
		return err
	}
	return errors.Join(use(), lock.Unlock())
}

// RemoveFromTrash deletes an entry for good.
func RemoveFromTrash(ctx context.Context, host *record.Host, entry TrashEntry) error {
	return holdingEntry(ctx, host, entry, func(name string) error { return ForgetEntry(ctx, host, entry, name) })
}

// holdingEntry is WithEntry, with the lock of the entry's name as well.
func holdingEntry(ctx context.Context, host *record.Host, entry TrashEntry, use func(name string) error) error {
	name := cmp.Or(entry.Sandbox.Name, entry.ID)
	return WithEntry(ctx, host, entry, func() error { return host.WithLock(ctx, name, func() error { return use(name) }) })
}

// ForgetEntry deletes an entry and its refs. The caller holds the entry, and the lock of name.
func ForgetEntry(ctx context.Context, host *record.Host, entry TrashEntry, name string) error {
	if err := discard(host, entry.ID, name); err != nil || entry.Sandbox.ID == "" || isLive(host, entry) {
		return err
	}
	return DropCommits(ctx, host, (&record.Sandbox{Record: entry.Sandbox, Host: host}).Checkout())
}

// isGatewayRuntimeFile tells the key, lock, socket and log of one gateway from
// the rules and counts that follow the sandbox.
func isGatewayRuntimeFile(name string) bool {
	return name == "ca.pem" || strings.HasPrefix(name, "gateway.")
}
