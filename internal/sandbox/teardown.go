package sandbox

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"foundry/compose"
	"foundry/internal/crashpoint"
	"foundry/internal/safefs"
	"foundry/state"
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
		// By name, to catch as well what Docker finished late for an earlier sandbox of this name.
		owner := compose.Owner{Home: b.manager.Home.ID(), Name: b.Name}
		containers, err := engine.Containers(ctx, owner)
		for _, container := range containers {
			err = errors.Join(err, engine.Remove(ctx, container))
		}
		if err := errors.Join(err, crashpoint.At("teardown.containers")); err != nil {
			return err
		}
		docker.Go(func() error { return engine.Down(ctx, owner) })
	}
	if err := errors.Join(b.removeFiles(ctx), docker.Wait(), crashpoint.At("teardown.files")); err != nil {
		return err
	}
	if err := os.Remove(b.Path(stateFile)); err != nil && exists(b.Path(stateFile)) {
		return err
	}
	if err := crashpoint.At("teardown.record"); err != nil {
		return err
	}
	return safefs.RemoveAll(b.Path())
}

func (b *Sandbox) removeFiles(ctx context.Context) (err error) {
	// The gateway is gone, but a command may be in the middle of a sync.
	lock, err := state.Acquire(ctx, b.manager.Home.Lock("sync", b.Name), nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	checkout := b.Checkout()
	switch linked := b.Source.Key != ""; {
	case b.Removal.KeepWorktree && linked && exists(checkout.Dir()):
		err = errors.Join(checkout.Seal(), checkout.Keep())
	case b.Removal.KeepWorktree:
	case linked && b.ID == "" && b.Removal.KeepRefs:
		// With no id, no ref of the trash holds the commits that were made on the host.
		if err = safefs.RemoveAll(checkout.Dir()); err == nil && !checkout.Elsewhere() {
			err = checkout.Retire(ctx)
		}
	case linked:
		err = checkout.Remove(ctx, b.manager.Report)
	default:
		err = safefs.RemoveAll(checkout.Dir())
	}
	if err == nil && b.ID != "" && !b.Removal.KeepRefs {
		err = checkout.DropRefs(ctx)
	}
	if err != nil {
		return err
	}
	if err := crashpoint.At("teardown.worktree"); err != nil {
		return err
	}
	return safefs.RemoveAll(b.Path("guest"))
}
