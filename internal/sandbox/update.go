package sandbox

import (
	"context"
	"errors"
	"io"
	"slices"

	"foundry/internal/crashpoint"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/saved"
	"foundry/state"
	"foundry/worktree"
	"foundry/worktree/update"
)

// CopyOut implements files.Drafter.
func (g Git) CopyOut(ctx context.Context, path string, use func(io.Reader) error) error {
	return g.client.CopyOut(ctx, path, use)
}

// Update has the sandbox draft an update, and puts that in place as a rewind would. It returns the checkpoint that
// undoes it. After a conflict, or with files in the way, there is none, and nothing has changed.
func Update(
	ctx context.Context, box *record.Sandbox, request update.Request,
) (staged files.StagedUpdate, undo saved.Checkpoint, err error) {
	refs, err := trackingRefs(ctx, box, TargetBranch{request.Target, request.Onto})
	if err != nil {
		return staged, undo, err
	}
	err = withCheckpoints(ctx, box, func(all *saved.Checkpoints) error {
		stored := rewindIntent{Version: updateIntentVersion, ID: box.ID, To: request.Target}
		intent, err := state.RecordIntent(ctx, box.Host.Home, worktree.RewindIntent, box.Name, stored, nil)
		if err != nil {
			return err
		}
		r := rewinding{stored, box, intent}
		staged, err = r.stageUpdate(ctx, request)
		if err != nil || len(staged.Conflicts)+len(staged.InTheWay) > 0 {
			return r.end(ctx, err)
		}
		err = r.end(ctx, r.whilePaused(ctx, func() error {
			plan, err := staged.Plan(ctx, refs)
			if err == nil {
				undo, err = r.saveAndApply(ctx, all, saved.BeforeUpdate, plan)
			}
			return err
		}))
		if err == nil {
			trimUpdateCheckpoints(box, all)
		}
		return err
	})
	return staged, undo, err
}

// trimUpdateCheckpoints removes all but the newest few. An update drops no work, so the older ones are only history.
func trimUpdateCheckpoints(box *record.Sandbox, all *saved.Checkpoints) {
	const keep = 3
	own := slices.DeleteFunc(slices.Clone(all.Entries), func(entry saved.CheckpointEntry) bool {
		return entry.Kind != saved.BeforeUpdate
	})
	for _, old := range own[:max(0, len(own)-keep)] {
		if err := all.Remove(old); err != nil {
			box.Host.Report.Warn("the old checkpoint %s of %s stays: %v", old.Label, box.Name, err)
		}
	}
}

func (r *rewinding) stageUpdate(ctx context.Context, request update.Request) (staged files.StagedUpdate, err error) {
	err = r.box.WithLock(ctx, record.InspectLock, func() (err error) {
		inside := OpenGit(r.box)
		staged, err = r.files().StageUpdate(ctx, inside, request)
		return errors.Join(err, inside.Close())
	})
	return staged, errors.Join(err, crashpoint.At("update.staged"))
}
