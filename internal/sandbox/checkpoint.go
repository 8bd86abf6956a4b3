package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/saved"
	"foundry/internal/snapshot"
	"foundry/state"
)

// CheckpointKind says who wanted a checkpoint.
type CheckpointKind string

// The kinds. Only automatic checkpoints ever go by themselves.
const (
	Manual       CheckpointKind = "manual"
	Automatic    CheckpointKind = "auto"
	BeforeRewind CheckpointKind = "before-rewind"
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

// StoredCheckpoint is checkpoint.json, in a numbered folder with its archive.
type StoredCheckpoint struct {
	Version int `json:"version"`
	Checkpoint
	Fingerprint string            `json:"fingerprint"`
	Snapshot    snapshot.Manifest `json:"snapshot"`

	number int
}

func checkpointPath(box *record.Sandbox, c StoredCheckpoint, parts ...string) string {
	return box.Path(append([]string{record.CheckpointsFolder, strconv.Itoa(c.number)}, parts...)...)
}

// StoredCheckpoints lists them oldest first, and returns the next free number.
// One that can't be read is passed over with a warning, and left as it is.
func StoredCheckpoints(box *record.Sandbox) (all []StoredCheckpoint, next int, err error) {
	entries, err := safefs.Dir(box.Path()).ReadDir(record.CheckpointsFolder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	for _, entry := range entries {
		number, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		next = max(next, number)
		c, err := state.ReadJSON[StoredCheckpoint](box.Path(record.CheckpointsFolder, entry.Name(), record.CheckpointFile), record.CheckpointVersion)
		if c.number = number; err == nil {
			all = append(all, c)
		} else if !errors.Is(err, fs.ErrNotExist) {
			box.Host.Report.Warn("a checkpoint is passed over: %v", err)
		}
	}
	slices.SortFunc(all, func(a, box StoredCheckpoint) int { return a.number - box.number })
	return all, next + 1, nil
}

// Checkpoints lists the sandbox's checkpoints, oldest first.
func Checkpoints(box *record.Sandbox) ([]Checkpoint, error) {
	all, _, err := StoredCheckpoints(box)
	checkpoints := []Checkpoint{}
	for _, c := range all {
		checkpoints = append(checkpoints, c.Checkpoint)
	}
	return checkpoints, err
}

// withCheckpoints runs use while nothing else changes the sandbox or its checkpoints.
func withCheckpoints(ctx context.Context, box *record.Sandbox, use func() error) error {
	return Locked(ctx, box, func() error {
		if box.Damage != nil {
			return box.Damage
		}
		return box.WithLock(ctx, record.CheckpointLock, use)
	})
}

// TakeCheckpoint saves the files, the index and HEAD on the host. It needs no
// container, and changes nothing in the sandbox. An empty label gets a number.
func TakeCheckpoint(ctx context.Context, box *record.Sandbox, label string) (Checkpoint, error) {
	if label != "" && !record.ValidName(label) {
		return Checkpoint{}, fault.New(fault.Usage, "%q is not a valid label", label).Hint("%s", fault.HintOf(record.CheckName(label)))
	}
	var taken StoredCheckpoint
	err := withCheckpoints(ctx, box, func() (err error) {
		taken, err = SaveCheckpoint(ctx, box, Manual, label, Extent{})
		return err
	})
	return taken.Checkpoint, err
}

// Extent varies what a checkpoint holds.
type Extent struct {
	// Limit is the most bytes that it may have, if that isn't 0.
	Limit int64
	// also is saved even if it is ignored build output.
	also snapshot.Paths
}

// SaveCheckpoint saves the present state. The caller holds the checkpoint lock.
func SaveCheckpoint(ctx context.Context, box *record.Sandbox, kind CheckpointKind, label string, held Extent) (c StoredCheckpoint, err error) {
	all, number, err := StoredCheckpoints(box)
	if err != nil {
		return c, err
	}
	if labelled(all, label) >= 0 {
		return c, fault.New(fault.Exists, "%s already has a checkpoint %q", box.Name, label).
			Hint("choose another label, or remove that one with `foundry checkpoint %s %s --delete`", box.Name, label)
	}
	for nth := number; label == "" || labelled(all, label) >= 0; nth++ {
		if label = strconv.Itoa(nth); kind != Manual {
			label = fmt.Sprintf("%s-%d", kind, nth)
		}
	}
	c = StoredCheckpoint{Version: record.CheckpointVersion, number: number, Checkpoint: Checkpoint{Label: label, Kind: kind, CreatedAt: time.Now().UTC().Truncate(time.Millisecond)}}
	if c.Fingerprint, err = files.Fingerprint(ctx, box.Checkout()); err != nil {
		return c, err
	}
	// What a sandbox has wrecked is saved all the same, with no commit to show.
	if standing, err := box.Checkout().SyncStatus(); err == nil {
		c.Commit, c.Branch = standing.Sandbox, standing.Branch
	}
	err = inScratch(box, "checkpoint", func(draft string) error {
		archive := filepath.Join(draft, saved.ArchiveFile)
		switch kind {
		case Automatic:
			c.Snapshot, err = saveSteady(ctx, box, archive, nil, func(archive *safefs.Archive) error {
				archive.Limit(held.Limit)
				archive.Live()
				return nil
			})
		case BeforeRewind: // it is paused
			c.Snapshot, err = saveSteady(ctx, box, archive, held.also, addNothing)
		case Manual:
			c.Snapshot, err = saveLive(ctx, box, archive, addNothing)
		}
		if err != nil {
			return err
		}
		info, err := safefs.Dir(draft).Lstat(saved.ArchiveFile)
		if err := errors.Join(err, crashpoint.At("checkpoint.archived")); err != nil {
			return err
		}
		c.Size = info.Size()
		checkpoints := safefs.Dir(box.Path(record.CheckpointsFolder))
		err = state.WriteJSON(filepath.Join(draft, record.CheckpointFile), c)
		if err := errors.Join(err, checkpoints.Make(0o700)); err != nil {
			return err
		}
		scratch := safefs.Dir(filepath.Dir(draft))
		if err := scratch.Rename(filepath.Base(draft), checkpoints, strconv.Itoa(number)); err != nil {
			return err
		}
		return errors.Join(state.SyncDir(string(checkpoints)), crashpoint.At("checkpoint.recorded"))
	})
	return c, err
}

func labelled(all []StoredCheckpoint, label string) int {
	return slices.IndexFunc(all, func(c StoredCheckpoint) bool { return c.Label == label })
}

func noCheckpoint(box *record.Sandbox, label string) error {
	return fault.New(fault.NotFound, "%s has no checkpoint %q", box.Name, label).Hint("`foundry checkpoint %s --list` shows them", box.Name)
}

// inScratch gives use an empty host-only folder, and removes it afterwards.
func inScratch(box *record.Sandbox, name string, use func(dir string) error) error {
	dir := box.Path(record.ScratchFolder, name)
	if err := safefs.RemoveAll(dir); err != nil {
		return err
	}
	if err := safefs.Dir(dir).Make(0o700); err != nil {
		return err
	}
	return errors.Join(use(dir), safefs.RemoveAll(dir))
}

// A prelude adds to an archive before the checkout.
type prelude func(*safefs.Archive) error

func addNothing(*safefs.Archive) error { return nil }

// saveLive archives a sandbox that may be running. Reading a closed file means changing its
// mode for a moment, so only for that is the sandbox paused. The caller holds its lock.
func saveLive(ctx context.Context, box *record.Sandbox, path string, begin prelude) (snapshot snapshot.Manifest, err error) {
	snapshot, err = saveSteady(ctx, box, path, nil, func(archive *safefs.Archive) error {
		archive.Live()
		return begin(archive)
	})
	if !errors.Is(err, safefs.ErrNoPermission) {
		return snapshot, err
	}
	if box.Stopped {
		return saveSteady(ctx, box, path, nil, begin)
	}
	resume, err := pause(ctx, box)
	if err == nil {
		snapshot, err = saveSteady(ctx, box, path, nil, begin)
	}
	return snapshot, errors.Join(err, resume())
}

// saveSteady archives the checkout. It starts over if a ref moved meanwhile, since that may name an unsaved commit.
func saveSteady(
	ctx context.Context, box *record.Sandbox, path string, also snapshot.Paths, begin prelude,
) (snapshot snapshot.Manifest, err error) {
	const attempts = 8
	checkout := box.Checkout()
	for range attempts {
		err = safefs.WriteArchive(path, func(archive *safefs.Archive) error {
			if err := begin(archive); err != nil {
				return err
			}
			before, err := files.RefsFingerprint(ctx, checkout)
			if err != nil {
				return err
			}
			if snapshot, err = files.Save(ctx, checkout, archive, box.Base, also); err != nil {
				return err
			}
			after, err := files.RefsFingerprint(ctx, checkout)
			return errors.Join(err, fault.OnlyIf(after != before, fmt.Errorf("its index or a ref %w", safefs.ErrChanged)))
		})
		if !errors.Is(err, safefs.ErrChanged) {
			return snapshot, err
		}
	}
	return snapshot, fault.New(CodeNotSaved, "%s changes too fast to be saved: %w", box.Name, err).Hint("try again, or first `foundry stop %s`", box.Name)
}

// DeleteCheckpoint removes a checkpoint for good.
func DeleteCheckpoint(ctx context.Context, box *record.Sandbox, label string) (deleted Checkpoint, err error) {
	err = withCheckpoints(ctx, box, func() error {
		all, _, err := StoredCheckpoints(box)
		if err != nil {
			return err
		}
		at := labelled(all, label)
		if at < 0 {
			return noCheckpoint(box, label)
		}
		deleted = all[at].Checkpoint
		return DropCheckpoint(box, all[at])
	})
	return deleted, err
}

func DropCheckpoint(box *record.Sandbox, c StoredCheckpoint) error {
	return inScratch(box, "dropped", func(dir string) error {
		return safefs.Dir(box.Path(record.CheckpointsFolder)).Rename(strconv.Itoa(c.number), safefs.Dir(dir), "checkpoint")
	})
}
