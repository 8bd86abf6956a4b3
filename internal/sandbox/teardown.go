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
	"golang.org/x/sync/errgroup"

	"foundry/internal/backend"
	"foundry/internal/crashpoint"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/saved"
	"foundry/worktree"
)

// allKinds is what a sandbox has in its back end, in the order of removal.
var allKinds = []backend.Kind{backend.KindContainer, backend.KindNetwork, backend.KindVolume}

const teardownTimeout = 10 * time.Minute

// teardown removes whatever exists of the sandbox, and saves nothing. It is
// safe to repeat. The record goes last, so that a teardown that is cut short is
// finished by the next command. The caller holds the sandbox's lock.
func teardown(ctx context.Context, box *record.Sandbox) error {
	// Ctrl-C has cancelled ctx, and that is when cleanup matters most.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), teardownTimeout)
	defer cancel()
	if err := StopGateway(ctx, box); err != nil {
		return err
	}
	var docker errgroup.Group
	if !box.Removal.WithoutEngine {
		engine, err := box.VerifiedEngine(ctx)
		if err != nil {
			return err
		}
		owner := ownerToRemove(box)
		err = backend.RemoveAll(ctx, engine, owner, backend.KindContainer)
		if err := errors.Join(err, crashpoint.At("teardown.containers")); err != nil {
			return err
		}
		docker.Go(func() error { return backend.RemoveAll(ctx, engine, owner, allKinds...) })
	}
	// The gateway is gone, but a command may be in the middle of a sync.
	err := box.WithLock(ctx, record.SyncLock, func() error { return untilEmpty(ctx, func() error { return removeFiles(ctx, box) }) })
	if err := errors.Join(err, docker.Wait(), crashpoint.At("teardown.files")); err != nil {
		return err
	}
	if err := box.Host.Home.DropIntent(worktree.RewindIntent, box.Name); err != nil {
		return err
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
	const patience = 10 * time.Second
	for began := time.Now(); ; {
		if err := remove(); !errors.Is(err, syscall.ENOTEMPTY) || time.Since(began) > patience {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func removeFiles(ctx context.Context, box *record.Sandbox) (err error) {
	checkout := box.Checkout()
	switch {
	case box.Removal.KeepWorktree:
		err = keepWorktree(box)
	case box.Removal.KeepRefs:
		err = removeSaved(ctx, box)
	case box.Source.Key != "":
		err = files.Remove(ctx, checkout, box.Host.Report)
	default:
		err = files.RemoveFiles(checkout)
	}
	if err == nil && box.ID != "" && !box.Removal.KeepRefs {
		err = saved.DropCommits(ctx, box.Host, checkout)
	}
	if err != nil {
		return err
	}
	if err := crashpoint.At("teardown.worktree"); err != nil {
		return err
	}
	return safefs.RemoveAll(box.Path("guest"))
}

func keepWorktree(box *record.Sandbox) error {
	checkout := box.Checkout()
	if box.Source.Key == "" || !safefs.Exists(checkout.Dir()) || !safefs.Exists(checkout.HostGitDir()) {
		return nil
	}
	return errors.Join(checkout.PinGitFile(), checkout.Keep())
}

// removeSaved removes a worktree that the trash has, less what was done on the host since then.
func removeSaved(ctx context.Context, box *record.Sandbox) error {
	checkout, report := box.Checkout(), box.Host.Report
	entry, err := savedEntry(box)
	changed := false
	if err == nil {
		changed, err = files.RemoveSavedFiles(ctx, checkout, entry.Snapshot, entry.DestroyedAt)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = files.RemoveFiles(checkout) // the user has emptied the trash since
	}
	switch {
	case err != nil:
		return err
	case changed:
		report.Warn("%s was changed after the trash had saved it, so it is kept", checkout.Dir())
		return keepWorktree(box)
	case box.Source.Key == "":
		return nil
	case box.ID == "":
		// With no id, no ref of the trash holds the commits that were made on the host.
		return files.Retire(ctx, checkout)
	}
	return files.RetireSaved(ctx, checkout, entry.Snapshot, report)
}

// savedEntry finds the sandbox in the trash.
func savedEntry(box *record.Sandbox) (saved.TrashEntry, error) {
	if box.ID != "" {
		return saved.ReadEntry(box.Host, box.ID)
	}
	entries, err := saved.TrashEntries(box.Host)
	at := slices.IndexFunc(entries, func(e saved.TrashEntry) bool { return e.Sandbox.ID == "" && e.Sandbox.Name == box.Name })
	if at < 0 {
		return saved.TrashEntry{}, cmp.Or(err, fs.ErrNotExist)
	}
	return entries[at], nil
}
