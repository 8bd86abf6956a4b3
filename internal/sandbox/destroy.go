package sandbox

import (
	"context"
	"errors"

	"foundry/compose"
	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

// DestroyOptions vary a destroy.
type DestroyOptions struct {
	// Purge skips the trash.
	Purge bool
	// KeepWorktree leaves the host's worktree and its branch in place.
	KeepWorktree bool
	// WithoutEngine goes ahead although the sandbox's engine can't be asked.
	WithoutEngine bool
	// Unless, if set, is asked under the sandbox's lock. A reason spares the sandbox.
	Unless func(context.Context, *Sandbox) (reason string, err error)
}

// Outcome is what became of one sandbox in a cleanup. Its JSON is a contract.
type Outcome struct {
	Name   string `json:"name"`
	ID     string `json:"id"`
	Result Result `json:"result"`
	// Reason says why it was skipped.
	Reason string `json:"reason,omitempty"`
	// TrashID is what `foundry restore` takes.
	TrashID string `json:"trash_id,omitempty"`
	// Dropped names the ignored build output that the trash didn't keep.
	Dropped []string `json:"dropped,omitempty"`
	// VolumesDropped says that it had volumes, which the trash doesn't keep.
	VolumesDropped bool `json:"volumes_dropped,omitempty"`
	// Worktree is set if it was kept.
	Worktree string `json:"worktree,omitempty"`
	Err      error  `json:"-"`
}

// Result is an Outcome in one word.
type Result string

// The results.
const (
	Destroyed    Result = "destroyed"
	WouldDestroy Result = "would_destroy"
	Skipped      Result = "skipped"
	Failed       Result = "failed"
)

// Destroy saves the sandbox's work in the trash, and removes the sandbox. If
// saving fails, it is left stopped, and nothing is removed.
func (b *Sandbox) Destroy(ctx context.Context, options DestroyOptions) Outcome {
	outcome := Outcome{Name: b.Name, ID: b.ID, Result: Destroyed}
	outcome.Err = b.Locked(ctx, func() (err error) {
		if options.Unless != nil {
			if outcome.Reason, err = options.Unless(ctx, b); err != nil || outcome.Reason != "" {
				outcome.Result = Skipped
				return err
			}
		}
		return b.destroy(ctx, options, &outcome)
	})
	if outcome.Err != nil {
		outcome.Result, outcome.Reason = Failed, ""
	}
	return outcome
}

func (b *Sandbox) destroy(ctx context.Context, options DestroyOptions, outcome *Outcome) error {
	if fault.CodeOf(b.Damage) == state.CodeNewerFormat {
		return b.Damage
	}
	if checkout := b.Checkout(); options.KeepWorktree && (!exists(checkout.Dir()) || !exists(checkout.AdminDir())) {
		return fault.New(fault.NotFound, "%s is gone, or no longer a worktree of git's, so it can't be kept", checkout.Dir()).
			Hint("without --keep-worktree, the trash takes what is left")
	}
	engine, err := b.verifiedEngine(ctx)
	if err != nil && (!options.WithoutEngine || ctx.Err() != nil) {
		return err
	}
	if err := b.halt(ctx, engine, options); err != nil {
		return err
	}
	if err := crashpoint.At("destroy.halted"); err != nil {
		return err
	}
	if !options.Purge {
		entry, err := b.saveToTrash(ctx)
		if err != nil {
			return fault.New(CodeNotSaved, "the work in %s could not be saved, so it was stopped and nothing was removed: %w", b.Name, err).
				Hint("mend that and try again; --purge destroys it without saving")
		}
		outcome.TrashID, outcome.Dropped, outcome.VolumesDropped = entry.ID, entry.Snapshot.Dropped, b.HasVolumes()
		if err := crashpoint.At("destroy.saved"); err != nil {
			return err
		}
	}
	if b.Damage != nil && b.manager.isRewinding(b.Name) {
		b.manager.Report.Warn("%s may be half rewound; its last before-rewind checkpoint has what it had", b.Name)
	}
	b.Version, b.Phase = recordVersion, Removing
	b.Removal = Removal{KeepWorktree: options.KeepWorktree, KeepRefs: !options.Purge, WithoutEngine: engine == nil}
	if err := safefs.Dir(b.Path()).Make(0o700); err != nil {
		return err
	}
	// A purge is how a full disk is relieved, so it goes on without the record.
	if err := b.save(); err != nil && !options.Purge {
		return err
	}
	if err := crashpoint.At("destroy.recorded"); err != nil {
		return err
	}
	err = b.teardown(ctx)
	if dir := b.Checkout().Dir(); err == nil && exists(dir) {
		outcome.Worktree = dir
	}
	return err
}

// CodeNotSaved is the code of a destroy that stopped short because it couldn't save.
const CodeNotSaved fault.Code = "not_saved"

// halt ends all that could still write the sandbox's files. engine may be nil.
func (b *Sandbox) halt(ctx context.Context, engine *compose.Engine, options DestroyOptions) error {
	if err := b.stopGateway(ctx); err != nil || engine == nil {
		return err
	}
	containers, err := engine.Containers(ctx, b.ownerToRemove())
	for _, container := range containers {
		if container.Condition.Running {
			err = errors.Join(err, engine.Kill(ctx, container.ID))
		}
	}
	if err != nil {
		return err
	}
	// The trash has the sandbox's own git directory, and needs no sync. A kept worktree does.
	if options.KeepWorktree {
		return b.updateKept(ctx, options.Purge)
	}
	return nil
}

// updateKept gives a worktree that is to be kept the sandbox's commits, or says that it lacks them.
func (b *Sandbox) updateKept(ctx context.Context, purge bool) error {
	standing, err := b.Sync(ctx)
	if err == nil && standing.State == worktree.InSync || ctx.Err() != nil {
		return err
	}
	if err == nil {
		err = errors.New(standing.Reason)
	}
	if purge {
		return fault.New(CodeNotSaved, "the kept worktree would lack commits, so %s was stopped and nothing was removed: %w", b.Name, err).
			Hint("without --purge, the trash keeps them")
	}
	b.manager.Report.Warn("the kept worktree of %s may lack commits that only the trash has: %v", b.Name, err)
	return nil
}
