package saved

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
)

// CheckpointKind says who wanted a checkpoint.
type CheckpointKind string

// The kinds. Only Automatic and BeforeUpdate checkpoints are ever removed unasked.
const (
	Manual       CheckpointKind = "manual"
	Automatic    CheckpointKind = "auto"
	BeforeRewind CheckpointKind = "before-rewind"
	BeforeUpdate CheckpointKind = "before-update"
	// BeforeRebuild has the files as they were before set-up ran again, and FailedRebuild as a failure left them.
	BeforeRebuild CheckpointKind = "before-rebuild"
	FailedRebuild CheckpointKind = "failed-rebuild"
)

// Checkpoint is a saved state of a sandbox's files and git directory. Its JSON is a contract.
type Checkpoint struct {
	Label     string         `json:"label"`
	Kind      CheckpointKind `json:"kind"`
	CreatedAt time.Time      `json:"created_at"`
	// Commit and Branch are where HEAD stood, if that could be told.
	Commit string `json:"commit"`
	Branch string `json:"branch"`
	Size   int64  `json:"size"`
}

// CheckpointEntry is checkpoint.json, in a numbered folder with its archive.
type CheckpointEntry struct {
	Version int `json:"version"`
	Checkpoint
	Fingerprint string            `json:"fingerprint"`
	Snapshot    snapshot.Manifest `json:"snapshot"`

	number int
}

// Checkpoints are those of one sandbox. Whoever changes them holds its record.CheckpointLock.
type Checkpoints struct {
	// Entries has the oldest first.
	Entries []CheckpointEntry

	box   *record.Sandbox
	store store[CheckpointEntry]
	last  int // the highest number in use
}

// ReadCheckpoints passes over one that can't be read with a warning, and leaves it as it is.
func ReadCheckpoints(box *record.Sandbox) (*Checkpoints, error) {
	const folder = "checkpoints"
	all := &Checkpoints{box: box, store: store[CheckpointEntry]{
		dir: safefs.Dir(box.Path(folder)), draft: box.Path(record.ScratchFolder, "checkpoint"),
		file: "checkpoint.json", version: 2,
	}}
	folders, err := safefs.Dir(box.Path()).ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, folder := range folders {
		number, err := strconv.Atoi(folder.Name())
		if err != nil {
			continue
		}
		all.last = max(all.last, number)
		entry, err := all.store.read(folder.Name())
		if entry.number = number; err == nil {
			all.Entries = append(all.Entries, entry)
		} else if !errors.Is(err, fs.ErrNotExist) {
			box.Host.Report.Warn("a checkpoint is passed over: %v", err)
		}
	}
	slices.SortFunc(all.Entries, func(a, b CheckpointEntry) int { return a.number - b.number })
	return all, nil
}

func (all *Checkpoints) index(label string) int {
	return slices.IndexFunc(all.Entries, func(entry CheckpointEntry) bool { return entry.Label == label })
}

// Find returns the one with a label.
func (all *Checkpoints) Find(label string) (CheckpointEntry, error) {
	if at := all.index(label); at >= 0 {
		return all.Entries[at], nil
	}
	return CheckpointEntry{}, fault.New(fault.NotFound, "%s has no checkpoint %q", all.box.Name, label).
		Hint("`foundry checkpoint %s --list` shows them", all.box.Name)
}

// Archive is the path of an entry's archive.
func (all *Checkpoints) Archive(entry CheckpointEntry) string {
	return all.store.path(strconv.Itoa(entry.number), ArchiveFile)
}

// Add saves the present state. An empty label gets a number.
func (all *Checkpoints) Add(
	ctx context.Context, kind CheckpointKind, label string, options files.SaveOptions,
) (CheckpointEntry, error) {
	box, number := all.box, all.last+1
	if all.index(label) >= 0 {
		return CheckpointEntry{}, fault.New(fault.Exists, "%s already has a checkpoint %q", box.Name, label).
			Hint("choose another label, or remove that one with `foundry checkpoint %s %s --delete`", box.Name, label)
	}
	for nth := number; label == "" || all.index(label) >= 0; nth++ {
		if label = strconv.Itoa(nth); kind != Manual {
			label = fmt.Sprintf("%s-%d", kind, nth)
		}
	}
	entry, err := all.store.add(strconv.Itoa(number), func(archive string) (entry CheckpointEntry, err error) {
		entry.Version, entry.number = all.store.version, number
		entry.Label, entry.Kind, entry.CreatedAt = label, kind, time.Now().UTC().Truncate(time.Millisecond)
		head, err := box.Files().Head(ctx)
		if err != nil {
			return entry, err
		}
		entry.Commit, entry.Branch, entry.Fingerprint = head.Commit, head.Branch, head.Fingerprint
		if entry.Snapshot, entry.Size, err = WriteArchive(ctx, box, archive, options); err != nil {
			return entry, err
		}
		return entry, crashpoint.At("checkpoint.archived")
	})
	if err != nil {
		return entry, err
	}
	all.Entries, all.last = append(all.Entries, entry), number
	return entry, crashpoint.At("checkpoint.recorded")
}

// Remove deletes an entry for good.
func (all *Checkpoints) Remove(entry CheckpointEntry) error {
	all.Entries = slices.DeleteFunc(all.Entries, func(e CheckpointEntry) bool { return e.number == entry.number })
	return all.store.remove(strconv.Itoa(entry.number))
}
