package sandbox

import (
	"context"
	"errors"

	"foundry/internal/backend"
	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

const rebuildIntentVersion = 1

// rebuildIntent is stored under the sandbox's name, from before it is stopped until only one container of it is left.
// Meanwhile state.json may describe the new sandbox, since the gateway reads that.
type rebuildIntent struct {
	Version int           `json:"version"`
	Before  record.Record `json:"before"`
	// Had names all that the sandbox had in its back end, and Replaced the containers that get a successor, or go.
	Had      []string     `json:"had"`
	Replaced []backend.ID `json:"replaced"`
	// Backup is set once it is whole, and before the first change.
	Backup *files.Backup `json:"backup,omitempty"`
	// Checkpoint is the label of the same state, unless that has to outlast a failure.
	Checkpoint string `json:"checkpoint,omitempty"`
	// Committed says that there is no way back, and only the old containers are left to remove.
	Committed bool `json:"committed,omitempty"`
}

// A rebuilding is a rebuild whose intent is held. So is the sandbox's lock.
type rebuilding struct {
	rebuildIntent
	// box is the sandbox as it was.
	box        *record.Sandbox
	intent     *state.Intent
	engine     backend.Backend
	renamer    backend.Renamer
	wasRunning bool
}

func (r *rebuilding) scratch() string { return r.box.Path(record.ScratchFolder, "rebuild") }

func (r *rebuilding) update(change func(*rebuildIntent)) error {
	next := r.rebuildIntent
	change(&next)
	if err := state.UpdateIntent(r.intent, next); err != nil {
		return err
	}
	r.rebuildIntent = next
	return nil
}

// finish takes back a rebuild that isn't committed, or else clears away the old containers, and lets go of the intent.
func (r *rebuilding) finish(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), teardownTimeout)
	defer cancel()
	if r.Committed {
		err = removeAside(ctx, r.box, r.engine)
	} else if r.Backup != nil {
		err = (&launch{box: r.box, engine: r.engine}).undo(ctx, r.steps())
		if err == nil {
			// From here on, a backup that is half removed is never put back.
			err = r.update(func(next *rebuildIntent) { next.Backup = nil })
		}
	}
	if err == nil && !r.Committed {
		err = r.dropCheckpoint(ctx)
	}
	if err == nil {
		err = errors.Join(crashpoint.At("rebuild.settled"), r.box.Files().Folders().ClearScratch(ctx, r.scratch()),
			safefs.RemoveAll(r.scratch()))
	}
	if err != nil {
		return errors.Join(err, r.intent.Abandon())
	}
	return r.intent.Done()
}

// finishRebuild sees to a rebuild of the sandbox that was killed. The caller holds the sandbox's lock.
func finishRebuild(ctx context.Context, box *record.Sandbox) error {
	host := box.Host
	if !host.IsRebuilding(box.Name) {
		return nil
	}
	intent, stored, err := state.ResumeIntent[rebuildIntent](
		host.Home, worktree.RebuildIntent, box.Name, rebuildIntentVersion)
	if intent == nil {
		return err
	}
	if stored.Before.ID != box.ID {
		return intent.Done() // of an earlier sandbox with this name
	}
	r := &rebuilding{rebuildIntent: stored, box: box, intent: intent}
	if r.engine, err = box.VerifiedEngine(ctx); err == nil {
		r.renamer, err = renamerFor(box, r.engine)
	}
	if err != nil {
		err = errors.Join(err, intent.Abandon())
	} else {
		err = r.finish(ctx)
	}
	switch {
	case err != nil:
		return fault.New(fault.CodeOf(err), "the rebuild of %s is not finished, so nothing may run in it: %w",
			box.Name, err).Hint("fix that, and the next command sees to it")
	case r.Committed:
		host.Report.Note("the interrupted rebuild of %s was done, and its old container is now removed", box.Name)
	default:
		host.Report.Note("the interrupted rebuild of %s is undone; `foundry start %[1]s` starts it as it was", box.Name)
	}
	return nil
}
