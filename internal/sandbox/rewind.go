package sandbox

import (
	"context"
	"errors"
	"io"
	"slices"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/saved"
	"foundry/state"
	"foundry/worktree"
)

// Rewound is the result of a rewind. Its JSON is a contract.
type Rewound struct {
	To saved.Checkpoint `json:"to"`
	// Undo holds what the sandbox had just before.
	Undo saved.Checkpoint `json:"undo"`
}

// Rewind puts the files and the git directory back as they were at a
// checkpoint, after taking one more. Programs in the sandbox go on running.
func Rewind(ctx context.Context, box *record.Sandbox, label string) (result Rewound, err error) {
	err = withCheckpoints(ctx, box, func(all *saved.Checkpoints) error {
		target, err := rewindTarget(ctx, box, all, label)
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
		result.Undo, err = r.run(ctx, all, target)
		return r.end(ctx, err)
	})
	if err == nil {
		SyncOrWarn(ctx, box)
	}
	return result, err
}

func (r *rewinding) run(
	ctx context.Context, all *saved.Checkpoints, target saved.CheckpointEntry,
) (undo saved.Checkpoint, err error) {
	box := r.box
	err = saved.ReadArchive(all.Archive(target), func(archive io.Reader) error {
		return r.files().Stage(ctx, archive, target.Snapshot)
	})
	if err != nil {
		return undo, fault.New(fault.Failed, "the checkpoint %s can't be read, so nothing was changed: %w", r.To, err).
			Hint("`foundry checkpoint %s --list` shows the others", box.Name)
	}
	err = r.whilePaused(ctx, func() (err error) {
		plan, err := r.files().Plan(ctx, target.Snapshot)
		if err != nil {
			return r.notSaved(err)
		}
		undo, err = r.saveAndApply(ctx, all, saved.BeforeRewind, plan)
		return err
	})
	return undo, err
}

func (r *rewinding) notSaved(err error) error {
	return fault.New(saved.CodeNotSaved,
		"the present state of %s could not be saved, so nothing was changed: %w", r.box.Name, err)
}

// saveAndApply carries out a plan on the paused sandbox, and returns the checkpoint that undoes that.
func (r *rewinding) saveAndApply(
	ctx context.Context, all *saved.Checkpoints, kind saved.CheckpointKind, plan files.RewindPlan,
) (saved.Checkpoint, error) {
	undo, err := r.prepare(ctx, all, kind, plan)
	if err != nil {
		return undo, r.notSaved(err)
	}
	if err := crashpoint.At("rewind.saved"); err != nil {
		return undo, err
	}
	return undo, r.apply(ctx)
}

// prepare saves the present state, and records that and the plan.
func (r *rewinding) prepare(
	ctx context.Context, all *saved.Checkpoints, kind saved.CheckpointKind, plan files.RewindPlan,
) (saved.Checkpoint, error) {
	undo, err := all.Add(ctx, kind, "", files.SaveOptions{Also: plan.Overwrites()})
	if err != nil {
		return saved.Checkpoint{}, err
	}
	record := r.rewindIntent
	record.Undo, record.Plan = undo.Label, &plan
	if err = errors.Join(r.files().KeepUnsaved(ctx, &plan, undo.Snapshot), context.Cause(ctx)); err == nil {
		err = state.UpdateIntent(r.intent, record)
	}
	if err != nil {
		return saved.Checkpoint{}, errors.Join(err, all.Remove(undo))
	}
	r.rewindIntent = record
	return undo.Checkpoint, nil
}

// rewindTarget finds a checkpoint by its label. With none it is the newest that
// the user took, or else the newest automatic one that differs from the present.
func rewindTarget(
	ctx context.Context, box *record.Sandbox, all *saved.Checkpoints, label string,
) (saved.CheckpointEntry, error) {
	if label != "" {
		return all.Find(label)
	}
	for _, entry := range slices.Backward(all.Entries) {
		if entry.Kind == saved.Manual {
			return entry, nil
		}
	}
	present, err := box.Files().Head(ctx)
	if err != nil {
		return saved.CheckpointEntry{}, err
	}
	for _, entry := range slices.Backward(all.Entries) {
		if entry.Kind == saved.Automatic && entry.Fingerprint != present.Fingerprint {
			return entry, nil
		}
	}
	return saved.CheckpointEntry{}, fault.New(fault.NotFound, "%s has no earlier checkpoint", box.Name).
		Hint("`foundry checkpoint %s` takes one", box.Name)
}
