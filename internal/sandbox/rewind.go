package sandbox

import (
	"context"
	"errors"
	"slices"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/safefs"
	"foundry/state"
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
		record := rewindIntent{Version: rewindIntentVersion, ID: b.ID, To: target.Label}
		intent, err := state.RecordIntent(ctx, b.manager.Home, worktree.RewindIntent, b.Name, record, nil)
		if err != nil {
			return err
		}
		r := rewinding{record, b, intent}
		result.Undo, err = r.run(ctx, target)
		return r.end(err)
	})
	if err == nil {
		b.SyncOrWarn(ctx)
	}
	return result, err
}

func (r *rewinding) run(ctx context.Context, target storedCheckpoint) (undo Checkpoint, err error) {
	b := r.box
	if err := safefs.RemoveAll(r.staged()); err != nil {
		return undo, err
	}
	if err := b.Checkout().Stage(ctx, r.staged(), b.checkpointPath(target, archiveFile), target.Snapshot); err != nil {
		return undo, fault.New(fault.Failed, "the checkpoint %s can't be read, so nothing was changed: %w", r.To, err).
			Hint("`foundry checkpoint %s --list` shows the others", b.Name)
	}
	err = r.whilePaused(ctx, func() (err error) {
		if undo, err = r.prepare(ctx, target.Snapshot); err != nil {
			return fault.New(CodeNotSaved, "the present state of %s could not be saved, so nothing was changed: %w",
				b.Name, err)
		}
		if err := crashpoint.At("rewind.saved"); err != nil {
			return err
		}
		return r.apply(ctx)
	})
	return undo, err
}

// prepare makes the plan, saves the present state, and records both.
func (r *rewinding) prepare(ctx context.Context, to worktree.Snapshot) (Checkpoint, error) {
	checkout := r.box.Checkout()
	plan, err := checkout.PlanRewind(ctx, r.staged(), to)
	if err != nil {
		return Checkpoint{}, err
	}
	undo, err := r.box.takeCheckpoint(ctx, BeforeRewind, "", extent{also: plan.Overwrites()})
	if err != nil {
		return Checkpoint{}, err
	}
	record := r.rewindIntent
	record.Undo, record.Plan = undo.Label, &plan
	if err = errors.Join(checkout.SpareUnsaved(ctx, &plan, undo.Snapshot), context.Cause(ctx)); err == nil {
		err = state.UpdateIntent(r.intent, record)
	}
	if err != nil {
		return Checkpoint{}, errors.Join(err, r.box.dropCheckpoint(undo))
	}
	r.rewindIntent = record
	return undo.Checkpoint, nil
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
