package sandbox

import (
	"context"
	"errors"

	"foundry/internal/backend"
	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/saved"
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
	// LastSynced accepts that the trash then has only the last synced commit of a sandbox in volumes.
	LastSynced bool
	// Unless, if set, is asked under the sandbox's lock. A reason skips the sandbox.
	Unless func(context.Context, *record.Sandbox) (reason string, err error)
}

// DestroyResult is what became of one sandbox in a cleanup. Its JSON is a contract.
type DestroyResult struct {
	Name   string        `json:"name"`
	ID     string        `json:"id"`
	Result DestroyStatus `json:"result"`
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

// DestroyStatus is a DestroyResult in one word.
type DestroyStatus string

// The results.
const (
	Destroyed    DestroyStatus = "destroyed"
	WouldDestroy DestroyStatus = "would_destroy"
	Skipped      DestroyStatus = "skipped"
	Failed       DestroyStatus = "failed"
)

// Destroy saves the sandbox's work in the trash, and removes the sandbox. If
// saving fails, it is left stopped, and nothing is removed.
func Destroy(ctx context.Context, box *record.Sandbox, options DestroyOptions) DestroyResult {
	result := DestroyResult{Name: box.Name, ID: box.ID, Result: Destroyed}
	result.Err = Locked(ctx, box, func() (err error) {
		if options.Unless != nil {
			if result.Reason, err = options.Unless(ctx, box); err != nil || result.Reason != "" {
				result.Result = Skipped
				return err
			}
		}
		return destroyLocked(ctx, box, options, &result)
	})
	if result.Err != nil {
		result.Result, result.Reason = Failed, ""
	}
	return result
}

func destroyLocked(ctx context.Context, box *record.Sandbox, options DestroyOptions, result *DestroyResult) error {
	if fault.CodeOf(box.Damage) == state.CodeNewerFormat {
		return box.Damage
	}
	dir := box.Checkout().Dir()
	if options.KeepWorktree && box.InVolumes() {
		return plan.NeedWorktree(box, "leave out --keep-worktree; `foundry cp` copies files out first")
	}
	if options.KeepWorktree && (!safefs.Exists(dir) || !safefs.Exists(box.Checkout().HostGitDir())) {
		return fault.New(fault.NotFound, "%s is gone, or no longer a worktree of git's, so it can't be kept", dir).
			Hint("without --keep-worktree, the trash takes what is left")
	}
	engine, err := box.VerifiedEngine(ctx)
	if err != nil && (!options.WithoutEngine || ctx.Err() != nil) {
		return err
	}
	lastSynced, err := readyToSave(ctx, box, engine, options)
	if err != nil {
		return err
	}
	if err := halt(ctx, box, engine, options); err != nil {
		return err
	}
	if err := crashpoint.At("destroy.halted"); err != nil {
		return err
	}
	if !options.Purge {
		entry, err := saved.AddToTrash(ctx, box, lastSeenMerged(box), lastSynced)
		if err != nil {
			const unsaved = "the work in %s could not be saved, so it was stopped and nothing was removed: %w"
			return fault.New(saved.CodeNotSaved, unsaved, box.Name, err).
				Hint("fix that and try again; --purge destroys it without saving")
		}
		if lastSynced {
			const gone = "the volumes of %s can't be read, so the trash has only its commit %.10s and its checkpoints"
			box.Host.Report.Warn(gone, box.Name, entry.Snapshot.Base)
		}
		result.TrashID, result.Dropped = entry.ID, entry.Snapshot.Dropped
		result.VolumesDropped = box.Settings.HasVolumes()
		if err := crashpoint.At("destroy.saved"); err != nil {
			return err
		}
	}
	if box.Damage != nil && box.Host.IsRewinding(box.Name) {
		box.Host.Report.Warn("%s may be half rewound or updated; its last checkpoint has what it had", box.Name)
	}
	if box.Damage != nil && box.Host.IsRebuilding(box.Name) {
		box.Host.Report.Warn("%s may be half rebuilt; its last before-rebuild checkpoint has what it had", box.Name)
	}
	box.Version, box.Phase = record.Version, record.Removing
	box.Removal = record.Removal{
		KeepWorktree: options.KeepWorktree, KeepRefs: !options.Purge, WithoutEngine: engine == nil,
		KeepVolumes: lastSynced && engine == nil,
	}
	if err := safefs.Dir(box.Path()).Make(0o700); err != nil {
		return err
	}
	// A purge is how a full disk is relieved, so it goes on without the record.
	if err := box.Save(); err != nil && !options.Purge {
		return err
	}
	if err := crashpoint.At("destroy.recorded"); err != nil {
		return err
	}
	err = teardown(ctx, box)
	if err == nil && safefs.Exists(dir) {
		result.Worktree = dir
	}
	return err
}

// halt ends all that could still write the sandbox's files. engine may be nil.
func halt(ctx context.Context, box *record.Sandbox, engine backend.Backend, options DestroyOptions) error {
	if engine == nil {
		return stopGatewayProcess(ctx, box)
	}
	if err := StopGateway(ctx, box); err != nil {
		return err
	}
	containers, err := engine.List(ctx, ownerToRemove(box), backend.KindContainer)
	for _, container := range containers {
		if container.Status.Running || container.Status.Lost != "" {
			err = errors.Join(err, engine.Stop(ctx, container.ID, 0))
		}
	}
	if err != nil {
		return err
	}
	// The trash has the sandbox's own git directory, and needs no sync. A kept worktree does.
	if options.KeepWorktree {
		return updateKept(ctx, box, options.Purge)
	}
	return nil
}

// updateKept gives a worktree that is to be kept the sandbox's commits, or says that it lacks them.
func updateKept(ctx context.Context, box *record.Sandbox, purge bool) error {
	status, err := Sync(ctx, box)
	if err == nil && status.State == worktree.InSync || ctx.Err() != nil {
		return err
	}
	if err == nil {
		err = errors.New(status.Reason)
	}
	if purge {
		const behind = "the kept worktree would lack commits, so %s was stopped and nothing was removed: %w"
		return fault.New(saved.CodeNotSaved, behind, box.Name, err).Hint("without --purge, the trash keeps them")
	}
	box.Host.Report.Warn("the kept worktree of %s may lack commits that only the trash has: %v", box.Name, err)
	return nil
}
