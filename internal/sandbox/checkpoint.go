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
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

const (
	checkpointsFolder = "checkpoints"
	checkpointFile    = "checkpoint.json"
	checkpointVersion = 2
	// scratchFolder holds what is being written or removed, under the checkpoint lock.
	scratchFolder = "scratch"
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

// storedCheckpoint is checkpoint.json, in a numbered folder with its archive.
type storedCheckpoint struct {
	Version int `json:"version"`
	Checkpoint
	Fingerprint string            `json:"fingerprint"`
	Snapshot    worktree.Snapshot `json:"snapshot"`

	number int
}

func (b *Sandbox) checkpointPath(c storedCheckpoint, parts ...string) string {
	return b.Path(append([]string{checkpointsFolder, strconv.Itoa(c.number)}, parts...)...)
}

// storedCheckpoints lists them oldest first, and returns the next free number.
// One that can't be read is passed over with a warning, and left as it is.
func (b *Sandbox) storedCheckpoints() (all []storedCheckpoint, next int, err error) {
	entries, err := safefs.Dir(b.Path()).ReadDir(checkpointsFolder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	for _, entry := range entries {
		number, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		next = max(next, number)
		c, err := state.ReadJSON[storedCheckpoint](b.Path(checkpointsFolder, entry.Name(), checkpointFile), checkpointVersion)
		if c.number = number; err == nil {
			all = append(all, c)
		} else if !errors.Is(err, fs.ErrNotExist) {
			b.manager.Report.Warn("a checkpoint is passed over: %v", err)
		}
	}
	slices.SortFunc(all, func(a, b storedCheckpoint) int { return a.number - b.number })
	return all, next + 1, nil
}

// Checkpoints lists the sandbox's checkpoints, oldest first.
func (b *Sandbox) Checkpoints() ([]Checkpoint, error) {
	all, _, err := b.storedCheckpoints()
	checkpoints := []Checkpoint{}
	for _, c := range all {
		checkpoints = append(checkpoints, c.Checkpoint)
	}
	return checkpoints, err
}

// withCheckpoints runs use while nothing else changes the sandbox or its checkpoints.
func (b *Sandbox) withCheckpoints(ctx context.Context, use func() error) error {
	return b.Locked(ctx, func() error {
		if b.Damage != nil {
			return b.Damage
		}
		return b.holding(ctx, checkpointLock, use)
	})
}

// Checkpoint saves the files, the index and HEAD on the host. It needs no
// container, and changes nothing in the sandbox. An empty label gets a number.
func (b *Sandbox) Checkpoint(ctx context.Context, label string) (Checkpoint, error) {
	if label != "" && !validName(label) {
		return Checkpoint{}, fault.New(fault.Usage, "%q is not a valid label", label).Hint("%s", fault.HintOf(CheckName(label)))
	}
	var taken storedCheckpoint
	err := b.withCheckpoints(ctx, func() (err error) {
		taken, err = b.takeCheckpoint(ctx, Manual, label, extent{})
		return err
	})
	return taken.Checkpoint, err
}

// extent varies what a checkpoint holds.
type extent struct {
	// limit is the most bytes that it may have, if that isn't 0.
	limit int64
	// also is saved even if it is ignored build output.
	also worktree.Paths
}

// takeCheckpoint saves the present state. The caller holds the checkpoint lock.
func (b *Sandbox) takeCheckpoint(ctx context.Context, kind CheckpointKind, label string, held extent) (c storedCheckpoint, err error) {
	all, number, err := b.storedCheckpoints()
	if err != nil {
		return c, err
	}
	if labelled(all, label) >= 0 {
		return c, fault.New(fault.Exists, "%s already has a checkpoint %q", b.Name, label).
			Hint("choose another label, or remove that one with `foundry checkpoint %s %s --delete`", b.Name, label)
	}
	for nth := number; label == "" || labelled(all, label) >= 0; nth++ {
		if label = strconv.Itoa(nth); kind != Manual {
			label = fmt.Sprintf("%s-%d", kind, nth)
		}
	}
	c = storedCheckpoint{Version: checkpointVersion, number: number, Checkpoint: Checkpoint{Label: label, Kind: kind, CreatedAt: time.Now().UTC().Truncate(time.Millisecond)}}
	if c.Fingerprint, err = b.Checkout().Fingerprint(ctx); err != nil {
		return c, err
	}
	// What a sandbox has wrecked is saved all the same, with no commit to show.
	if standing, err := b.Checkout().Standing(); err == nil {
		c.Commit, c.Branch = standing.Sandbox, standing.Branch
	}
	err = b.inScratch("checkpoint", func(draft string) error {
		archive := filepath.Join(draft, archiveFile)
		switch kind {
		case Automatic:
			c.Snapshot, err = b.saveSteady(ctx, archive, nil, func(archive *safefs.Archive) error {
				archive.Limit(held.limit)
				archive.Live()
				return nil
			})
		case BeforeRewind: // it is paused
			c.Snapshot, err = b.saveSteady(ctx, archive, held.also, addNothing)
		case Manual:
			c.Snapshot, err = b.saveLive(ctx, archive, addNothing)
		}
		if err != nil {
			return err
		}
		info, err := safefs.Dir(draft).Lstat(archiveFile)
		if err := errors.Join(err, crashpoint.At("checkpoint.archived")); err != nil {
			return err
		}
		c.Size = info.Size()
		checkpoints := safefs.Dir(b.Path(checkpointsFolder))
		err = state.WriteJSON(filepath.Join(draft, checkpointFile), c)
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

func labelled(all []storedCheckpoint, label string) int {
	return slices.IndexFunc(all, func(c storedCheckpoint) bool { return c.Label == label })
}

func (b *Sandbox) noCheckpoint(label string) error {
	return fault.New(fault.NotFound, "%s has no checkpoint %q", b.Name, label).Hint("`foundry checkpoint %s --list` shows them", b.Name)
}

// inScratch gives use an empty host-only folder, and removes it afterwards.
func (b *Sandbox) inScratch(name string, use func(dir string) error) error {
	dir := b.Path(scratchFolder, name)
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
func (b *Sandbox) saveLive(ctx context.Context, path string, begin prelude) (snapshot worktree.Snapshot, err error) {
	snapshot, err = b.saveSteady(ctx, path, nil, func(archive *safefs.Archive) error {
		archive.Live()
		return begin(archive)
	})
	if !errors.Is(err, safefs.ErrClosed) {
		return snapshot, err
	}
	if b.Stopped {
		return b.saveSteady(ctx, path, nil, begin)
	}
	resume, err := b.pause(ctx)
	if err == nil {
		snapshot, err = b.saveSteady(ctx, path, nil, begin)
	}
	return snapshot, errors.Join(err, resume())
}

// saveSteady archives the checkout. It starts over if a ref moved meanwhile, since that may name an unsaved commit.
func (b *Sandbox) saveSteady(
	ctx context.Context, path string, also worktree.Paths, begin prelude,
) (snapshot worktree.Snapshot, err error) {
	const attempts = 8
	checkout := b.Checkout()
	for range attempts {
		err = safefs.WriteArchive(path, func(archive *safefs.Archive) error {
			if err := begin(archive); err != nil {
				return err
			}
			before, err := checkout.RefsFingerprint(ctx)
			if err != nil {
				return err
			}
			if snapshot, err = checkout.Save(ctx, archive, b.Base, also); err != nil {
				return err
			}
			after, err := checkout.RefsFingerprint(ctx)
			return errors.Join(err, onlyIf(after != before, fmt.Errorf("its index or a ref %w", safefs.ErrChanged)))
		})
		if !errors.Is(err, safefs.ErrChanged) {
			return snapshot, err
		}
	}
	return snapshot, fault.New(CodeNotSaved, "%s changes too fast to be saved: %w", b.Name, err).Hint("try again, or first `foundry stop %s`", b.Name)
}

// DeleteCheckpoint removes a checkpoint for good.
func (b *Sandbox) DeleteCheckpoint(ctx context.Context, label string) (deleted Checkpoint, err error) {
	err = b.withCheckpoints(ctx, func() error {
		all, _, err := b.storedCheckpoints()
		if err != nil {
			return err
		}
		at := labelled(all, label)
		if at < 0 {
			return b.noCheckpoint(label)
		}
		deleted = all[at].Checkpoint
		return b.dropCheckpoint(all[at])
	})
	return deleted, err
}

func (b *Sandbox) dropCheckpoint(c storedCheckpoint) error {
	return b.inScratch("dropped", func(dir string) error {
		return safefs.Dir(b.Path(checkpointsFolder)).Rename(strconv.Itoa(c.number), safefs.Dir(dir), "checkpoint")
	})
}
