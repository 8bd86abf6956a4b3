package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.yaml.in/yaml/v3"

	"foundry/internal/backend"
	"foundry/internal/crashpoint"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/saved"
	"foundry/internal/timing"
	"foundry/worktree"
)

// allKinds is what a sandbox has in its back end, in the order of removal.
var allKinds = []backend.Kind{backend.KindContainer, backend.KindNetwork, backend.KindVolume}

const teardownTimeout = 10 * time.Minute

// teardown undoes every step of the lifecycle, and saves nothing. The record goes last, so that a
// teardown that is cut short is finished by the next command. The caller holds the sandbox's lock.
func teardown(ctx context.Context, box *record.Sandbox) error {
	// Ctrl-C has cancelled ctx, and that is when cleanup matters most.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), teardownTimeout)
	defer cancel()
	return (&launch{box: box}).undo(ctx, lifecycle())
}

func stopGateway(ctx context.Context, l *launch) error { return stopGatewayProcess(ctx, l.box) }

func removeContainers(ctx context.Context, l *launch) (err error) {
	if l.box.Removal.WithoutEngine {
		return nil
	}
	if l.engine, err = l.box.VerifiedEngine(ctx); err != nil {
		return err
	}
	err = backend.RemoveAll(ctx, l.engine, ownerToRemove(l.box), backend.KindContainer)
	return errors.Join(err, crashpoint.At("teardown.containers"))
}

// removeResources takes the network and the volumes, and any container that a killed command has made since.
func removeResources(ctx context.Context, l *launch) error {
	if l.box.Removal.WithoutEngine {
		return nil
	}
	return backend.RemoveAll(ctx, l.engine, ownerToRemove(l.box), allKinds...)
}

func removeWorktree(ctx context.Context, l *launch) error {
	// The gateway is gone, but a command may be in the middle of a sync.
	return l.box.WithLock(ctx, record.SyncLock, func() error {
		return untilEmpty(ctx, func() error { return removeFiles(ctx, l.box) })
	})
}

func removeRecord(ctx context.Context, l *launch) error {
	box := l.box
	if err := crashpoint.At("teardown.files"); err != nil {
		return err
	}
	for _, kind := range []string{worktree.RewindIntent, worktree.RebuildIntent} {
		if err := box.Host.Home.DropIntent(kind, box.Name); err != nil {
			return err
		}
	}
	if !box.Removal.KeepVolumes {
		if err := box.Host.ReleaseVolumes(ownerToRemove(box).ID); err != nil {
			return err
		}
	}
	if err := safefs.Dir(box.Path()).Remove(record.StateFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := crashpoint.At("teardown.record"); err != nil {
		return err
	}
	return untilEmpty(ctx, func() error { return safefs.RemoveAll(box.Path()) })
}

// ownerToRemove is Owner, with a lost id taken from compose.yaml. By the name
// alone, it could meet a namesake of another home that had the same path.
func ownerToRemove(box *record.Sandbox) backend.Owner {
	const largestComposeFile = 16 << 20
	owner := box.Owner()
	if owner.ID != "" {
		return owner
	}
	var project struct{ Name string }
	text, err := safefs.Dir(box.Path()).ReadFile(record.ComposeFile, largestComposeFile)
	if err == nil && yaml.Unmarshal(text, &project) == nil {
		if id, found := strings.CutPrefix(project.Name, box.ProjectName()); found {
			owner.ID = id
		}
	}
	return owner
}

// untilEmpty repeats a removal in whose way another command, such as status, has just written a file.
func untilEmpty(ctx context.Context, remove func() error) error {
	const limit = 10 * time.Second
	for began := time.Now(); ; {
		if err := remove(); !errors.Is(err, syscall.ENOTEMPTY) || time.Since(began) > limit {
			return err
		}
		if err := timing.Sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

// removeFiles removes the worktree and what the sandbox has written, less what its record says to keep.
func removeFiles(ctx context.Context, box *record.Sandbox) error {
	options := files.RemoveOptions{KeepWorktree: box.Removal.KeepWorktree}
	if box.Removal.KeepRefs && !options.KeepWorktree {
		entry, err := savedEntry(box)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		options.Saved, options.SavedAt = &entry.Snapshot, entry.DestroyedAt
	}
	if err := box.Files().Remove(ctx, options); err != nil || box.ID == "" || box.Removal.KeepRefs {
		return err
	}
	return saved.DropCommits(ctx, box.Host, box.Checkout())
}

// savedEntry finds the sandbox in the trash.
func savedEntry(box *record.Sandbox) (saved.TrashEntry, error) {
	if box.ID != "" {
		return saved.ReadEntry(box.Host, box.ID)
	}
	entries, err := saved.TrashEntries(box.Host)
	at := slices.IndexFunc(entries, func(e saved.TrashEntry) bool {
		return e.Sandbox.ID == "" && e.Sandbox.Name == box.Name
	})
	if at < 0 {
		return saved.TrashEntry{}, cmp.Or(err, fs.ErrNotExist)
	}
	return entries[at], nil
}
