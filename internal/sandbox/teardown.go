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

	"foundry/compose"
	"foundry/internal/crashpoint"
	"foundry/internal/safefs"
	"foundry/worktree"
)

const teardownTimeout = 10 * time.Minute

// teardown removes whatever exists of the sandbox, and saves nothing. It is
// safe to repeat. The record goes last, so that a teardown that is cut short is
// finished by the next command. The caller holds the sandbox's lock.
func (b *Sandbox) teardown(ctx context.Context) error {
	// Ctrl-C has cancelled ctx, and that is when cleanup matters most.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), teardownTimeout)
	defer cancel()
	if err := b.stopGateway(ctx); err != nil {
		return err
	}
	var docker errgroup.Group
	if !b.Removal.WithoutEngine {
		engine, err := b.verifiedEngine(ctx)
		if err != nil {
			return err
		}
		owner := b.ownerToRemove()
		containers, err := engine.Containers(ctx, owner)
		for _, container := range containers {
			err = errors.Join(err, engine.Remove(ctx, container))
		}
		if err := errors.Join(err, crashpoint.At("teardown.containers")); err != nil {
			return err
		}
		docker.Go(func() error { return engine.Down(ctx, owner) })
	}
	// The gateway is gone, but a command may be in the middle of a sync.
	err := b.holding(ctx, syncLock, func() error { return untilEmpty(ctx, func() error { return b.removeFiles(ctx) }) })
	if err := errors.Join(err, docker.Wait(), crashpoint.At("teardown.files")); err != nil {
		return err
	}
	if err := b.manager.Home.DropIntent(worktree.RewindIntent, b.Name); err != nil {
		return err
	}
	if err := safefs.Dir(b.Path()).Remove(stateFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := crashpoint.At("teardown.record"); err != nil {
		return err
	}
	return untilEmpty(ctx, func() error { return safefs.RemoveAll(b.Path()) })
}

// ownerToRemove is Owner, with a lost id taken from compose.yaml. By the name
// alone, it could meet a namesake of another home that had the same path.
func (b *Sandbox) ownerToRemove() compose.Owner {
	const largestComposeFile = 16 << 20
	owner := b.Owner()
	if owner.ID != "" {
		return owner
	}
	var project struct{ Name string }
	text, err := safefs.Dir(b.Path()).ReadFile(composeFile, largestComposeFile)
	if err == nil && yaml.Unmarshal(text, &project) == nil {
		if id, found := strings.CutPrefix(project.Name, b.projectName()); found {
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

func (b *Sandbox) removeFiles(ctx context.Context) (err error) {
	checkout := b.Checkout()
	switch {
	case b.Removal.KeepWorktree:
		err = b.keepWorktree()
	case b.Removal.KeepRefs:
		err = b.removeSaved(ctx)
	case b.Source.Key != "":
		err = checkout.Remove(ctx, b.manager.Report)
	default:
		err = checkout.RemoveFiles()
	}
	if err == nil && b.ID != "" && !b.Removal.KeepRefs {
		err = b.manager.dropCommits(ctx, checkout)
	}
	if err != nil {
		return err
	}
	if err := crashpoint.At("teardown.worktree"); err != nil {
		return err
	}
	return safefs.RemoveAll(b.Path("guest"))
}

func (b *Sandbox) keepWorktree() error {
	checkout := b.Checkout()
	if b.Source.Key == "" || !exists(checkout.Dir()) || !exists(checkout.AdminDir()) {
		return nil
	}
	return errors.Join(checkout.Seal(), checkout.Keep())
}

// removeSaved removes a worktree that the trash has, less what was done on the host since then.
func (b *Sandbox) removeSaved(ctx context.Context) error {
	checkout, report := b.Checkout(), b.manager.Report
	entry, err := b.savedEntry()
	changed := false
	if err == nil {
		changed, err = checkout.RemoveSavedFiles(ctx, entry.Snapshot, entry.DestroyedAt)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = checkout.RemoveFiles() // the user has emptied the trash since
	}
	switch {
	case err != nil:
		return err
	case changed:
		report.Warn("%s was changed after the trash had saved it, so it is kept", checkout.Dir())
		return b.keepWorktree()
	case b.Source.Key == "":
		return nil
	case b.ID == "":
		// With no id, no ref of the trash holds the commits that were made on the host.
		return checkout.Retire(ctx)
	}
	return checkout.RetireSaved(ctx, entry.Snapshot, report)
}

// savedEntry finds the sandbox in the trash.
func (b *Sandbox) savedEntry() (TrashEntry, error) {
	if b.ID != "" {
		return b.manager.readEntry(b.ID)
	}
	entries, err := b.manager.trashEntries()
	at := slices.IndexFunc(entries, func(e TrashEntry) bool { return e.Sandbox.ID == "" && e.Sandbox.Name == b.Name })
	if at < 0 {
		return TrashEntry{}, cmp.Or(err, fs.ErrNotExist)
	}
	return entries[at], nil
}
