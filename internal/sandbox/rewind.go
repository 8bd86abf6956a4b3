package sandbox

import (
	"context"
	"errors"
	"slices"

	"foundry/compose"
	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/worktree"
)

// Rewound is the result of a rewind. Its JSON is a contract.
type Rewound struct {
	To Checkpoint `json:"to"`
	// Undo holds what the sandbox had just before.
	Undo Checkpoint `json:"undo"`
}

// Rewind puts the files and the git directory back as they were at a
// checkpoint, after taking one more. Programs in the sandbox go on running.
func (b *Sandbox) Rewind(ctx context.Context, label string) (result Rewound, err error) {
	err = b.withCheckpoints(ctx, func() error {
		target, err := b.rewindTarget(ctx, label)
		if err != nil {
			return err
		}
		if err := errors.Join(b.guardCover(ctx), b.Checkout().CanRewind()); err != nil {
			return err
		}
		b.manager.Report.Step("Rewinding %s to %s", b.Name, target.Label)
		result.To = target.Checkpoint
		return b.inScratch("rewind", func(dir string) error {
			staged, err := b.Checkout().Stage(ctx, dir, b.checkpointPath(target, archiveFile), target.Snapshot)
			if err != nil {
				return fault.New(fault.Failed, "the checkpoint %s can't be read, so nothing was changed: %w", target.Label, err).
					Hint("`foundry checkpoint %s --list` shows the others", b.Name)
			}
			return b.whileFrozen(ctx, func() (err error) {
				result.Undo, err = b.rewind(ctx, staged)
				return err
			})
		})
	})
	if err == nil {
		b.SyncOrWarn(ctx)
	}
	return result, err
}

func (b *Sandbox) rewind(ctx context.Context, staged worktree.Staged) (Checkpoint, error) {
	var undo storedCheckpoint
	overwritten, err := staged.Overwrites(ctx, b.Checkout())
	if err == nil {
		undo, err = b.takeCheckpoint(ctx, BeforeRewind, "", extent{also: overwritten})
	}
	if err != nil {
		return Checkpoint{}, fault.New(CodeNotSaved, "the present state of %s could not be saved, so nothing was changed: %w", b.Name, err)
	}
	if err = crashpoint.At("rewind.saved"); err == nil {
		// Half a rewind is of no use to anybody, so Ctrl-C waits for the rest.
		err = b.Checkout().Rewind(context.WithoutCancel(ctx), staged, undo.Snapshot)
	}
	if err != nil {
		return undo.Checkpoint, fault.New(fault.Failed, "the rewind did not finish: %w", err).
			Hint("run it again, or go back with `foundry rewind %s %s`", b.Name, undo.Label)
	}
	return undo.Checkpoint, b.touch()
}

// rewindTarget finds a checkpoint by its label. With none it is the newest that
// the user took, or else the newest automatic one that differs from the present.
func (b *Sandbox) rewindTarget(ctx context.Context, label string) (storedCheckpoint, error) {
	all, _, err := b.storedCheckpoints()
	if err != nil {
		return storedCheckpoint{}, err
	}
	if label != "" {
		if at := labelled(all, label); at >= 0 {
			return all[at], nil
		}
		return storedCheckpoint{}, b.noCheckpoint(label)
	}
	slices.Reverse(all)
	if at := slices.IndexFunc(all, func(c storedCheckpoint) bool { return c.Kind == Manual }); at >= 0 {
		return all[at], nil
	}
	present, err := b.Checkout().Fingerprint(ctx)
	if err != nil {
		return storedCheckpoint{}, err
	}
	if at := slices.IndexFunc(all, func(c storedCheckpoint) bool { return c.Kind == Automatic && c.Fingerprint != present }); at >= 0 {
		return all[at], nil
	}
	return storedCheckpoint{}, fault.New(fault.NotFound, "%s has no earlier checkpoint", b.Name).Hint("`foundry checkpoint %s` takes one", b.Name)
}

// whileFrozen runs change while nothing can write the sandbox's files, and so
// swap a folder for a symlink under the host's hands. The caller holds the sandbox's lock.
func (b *Sandbox) whileFrozen(ctx context.Context, change func() error) error {
	engine, err := b.verifiedEngine(ctx)
	if err != nil {
		return err
	}
	freeze := func() (err error) {
		containers, err := engine.Containers(ctx, compose.Owner{Home: b.manager.Home.ID(), Name: b.Name})
		if err != nil {
			return err
		}
		lasting := context.WithoutCancel(ctx)
		for _, container := range containers {
			if !container.Condition.Running && !container.Condition.Paused {
				continue
			}
			// One that is paused already was left so by a rewind that was killed.
			if !container.Condition.Paused {
				if err := engine.Pause(lasting, container.ID); err != nil {
					return fault.New(fault.Failed, "%w", err).Hint("`foundry stop %s` first makes that needless", b.Name)
				}
			}
			defer func() { err = errors.Join(err, engine.Unpause(lasting, container.ID)) }()
		}
		return change()
	}
	return b.holding(ctx, lookLock, func() error { return b.holding(ctx, syncLock, freeze) })
}
