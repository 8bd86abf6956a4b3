package sandbox

import (
	"context"
	"errors"
	"slices"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/saved"
	"foundry/internal/snapshot"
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
func Rewind(ctx context.Context, box *record.Sandbox, label string) (result Rewound, err error) {
	err = withCheckpoints(ctx, box, func() error {
		target, err := rewindTarget(ctx, box, label)
		if err != nil {
			return err
		}
		if err := errors.Join(CheckGitFile(ctx, box), files.CanRewind(box.Checkout())); err != nil {
			return err
		}
		box.Host.Report.Step("Rewinding %s to %s", box.Name, target.Label)
		result.To = target.Checkpoint
		record := rewindIntent{Version: rewindIntentVersion, ID: box.ID, To: target.Label}
		intent, err := state.RecordIntent(ctx, box.Host.Home, worktree.RewindIntent, box.Name, record, nil)
		if err != nil {
			return err
		}
		r := rewinding{record, box, intent}
		result.Undo, err = r.run(ctx, target)
		return r.end(err)
	})
	if err == nil {
		SyncOrWarn(ctx, box)
	}
	return result, err
}

func (r *rewinding) run(ctx context.Context, target StoredCheckpoint) (undo Checkpoint, err error) {
	box := r.box
	if err := safefs.RemoveAll(r.staged()); err != nil {
		return undo, err
	}
	if err := files.Stage(ctx, box.Checkout(), r.staged(), checkpointPath(box, target, saved.ArchiveFile), target.Snapshot); err != nil {
		return undo, fault.New(fault.Failed, "the checkpoint %s can't be read, so nothing was changed: %w", r.To, err).
			Hint("`foundry checkpoint %s --list` shows the others", box.Name)
	}
	err = r.whilePaused(ctx, func() (err error) {
		if undo, err = r.prepare(ctx, target.Snapshot); err != nil {
			return fault.New(CodeNotSaved, "the present state of %s could not be saved, so nothing was changed: %w",
				box.Name, err)
		}
		if err := crashpoint.At("rewind.saved"); err != nil {
			return err
		}
		return r.apply(ctx)
	})
	return undo, err
}

// prepare makes the plan, saves the present state, and records both.
func (r *rewinding) prepare(ctx context.Context, to snapshot.Manifest) (Checkpoint, error) {
	checkout := r.box.Checkout()
	plan, err := files.PlanRewind(ctx, checkout, r.staged(), to)
	if err != nil {
		return Checkpoint{}, err
	}
	undo, err := SaveCheckpoint(ctx, r.box, BeforeRewind, "", Extent{also: plan.Overwrites()})
	if err != nil {
		return Checkpoint{}, err
	}
	record := r.rewindIntent
	record.Undo, record.Plan = undo.Label, &plan
	if err = errors.Join(files.KeepUnsaved(ctx, checkout, &plan, undo.Snapshot), context.Cause(ctx)); err == nil {
		err = state.UpdateIntent(r.intent, record)
	}
	if err != nil {
		return Checkpoint{}, errors.Join(err, DropCheckpoint(r.box, undo))
	}
	r.rewindIntent = record
	return undo.Checkpoint, nil
}

// rewindTarget finds a checkpoint by its label. With none it is the newest that
// the user took, or else the newest automatic one that differs from the present.
func rewindTarget(ctx context.Context, box *record.Sandbox, label string) (StoredCheckpoint, error) {
	all, _, err := StoredCheckpoints(box)
	if err != nil {
		return StoredCheckpoint{}, err
	}
	if label != "" {
		if at := labelled(all, label); at >= 0 {
			return all[at], nil
		}
		return StoredCheckpoint{}, noCheckpoint(box, label)
	}
	slices.Reverse(all)
	if at := slices.IndexFunc(all, func(c StoredCheckpoint) bool { return c.Kind == Manual }); at >= 0 {
		return all[at], nil
	}
	present, err := files.Fingerprint(ctx, box.Checkout())
	if err != nil {
		return StoredCheckpoint{}, err
	}
	if at := slices.IndexFunc(all, func(c StoredCheckpoint) bool { return c.Kind == Automatic && c.Fingerprint != present }); at >= 0 {
		return all[at], nil
	}
	return StoredCheckpoint{}, fault.New(fault.NotFound, "%s has no earlier checkpoint", box.Name).Hint("`foundry checkpoint %s` takes one", box.Name)
}
