package sandbox

import (
	"context"
	"errors"
	"time"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/state"
	"foundry/worktree"
)

const (
	rewindIntentVersion = 1
	// updateIntentVersion keeps an older foundry from taking an update for a rewind.
	updateIntentVersion = 2
	// rewindTimeout bounds the part of a rewind that Ctrl-C doesn't end.
	rewindTimeout = 10 * time.Minute
)

// rewindIntent is stored under the sandbox's name from before it is paused until it goes on. An update is stored as
// one too: it differs only in where its files come from.
type rewindIntent struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// To is a checkpoint's label, or an update's target branch.
	To string `json:"to"`
	// Undo, the checkpoint with what the sandbox had, is set before the first change.
	Undo string `json:"undo,omitempty"`
	// Plan is set for as long as the files may be half rewound.
	Plan *files.RewindPlan `json:"plan,omitempty"`
}

// A rewinding is a rewind whose intent is held. So is the sandbox's lock.
type rewinding struct {
	rewindIntent
	box    *record.Sandbox
	intent *state.Intent
}

// what is the command that recorded the intent.
func (r *rewinding) what() string {
	if r.Version == updateIntentVersion {
		return "update"
	}
	return "rewind"
}

func (r *rewinding) staged() string { return r.box.Path(record.ScratchFolder, "rewind") }

func (r *rewinding) files() files.Rewinder { return r.box.Files().Folders().Rewinder(r.staged()) }

// whilePaused runs change while nothing in the sandbox can write its files, and so swap
// a folder for a symlink under the host's hands. On half a tree the sandbox stays paused.
func (r *rewinding) whilePaused(ctx context.Context, change func() error) error {
	return r.box.WithLock(ctx, record.InspectLock, func() error {
		return r.box.WithLock(ctx, record.SyncLock, func() error {
			resume, err := pause(ctx, r.box)
			if err = errors.Join(err, crashpoint.At("rewind.paused")); err == nil {
				err = change()
			}
			if r.Plan != nil {
				return err
			}
			return errors.Join(err, resume(), crashpoint.At("rewind.resumed"))
		})
	})
}

// apply carries out the plan, if there is one.
func (r *rewinding) apply(ctx context.Context) error {
	if r.Plan == nil {
		return nil
	}
	// Half a rewind is of no use to anybody, so Ctrl-C waits for the rest.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rewindTimeout)
	defer cancel()
	if err := files.CanRewind(r.box.Checkout()); err != nil {
		return err
	}
	warnings, err := r.files().Apply(ctx, *r.Plan)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		r.box.Host.Report.Warn("%s: %s", r.box.Name, warning)
	}
	whole := r.rewindIntent
	whole.Plan = nil
	if err := state.UpdateIntent(r.intent, whole); err != nil {
		return err
	}
	r.rewindIntent = whole
	return errors.Join(r.box.Touch(), crashpoint.At("rewind.whole"))
}

// end lets go of the intent after the outcome err. Half a tree is left to the next command.
func (r *rewinding) end(ctx context.Context, err error) error {
	if r.Plan == nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rewindTimeout)
		defer cancel()
		return errors.Join(err, r.box.Files().Folders().ClearScratch(ctx, r.staged()), r.intent.Done())
	}
	name := r.box.Name
	return fault.New(fault.Failed, "the %s of %s to %s is not finished, so nothing may run in it: %w",
		r.what(), name, r.To, errors.Join(err, r.intent.Abandon())).
		Hint("fix that, and the next command finishes it; or go back with "+
			"`foundry destroy %[1]s && foundry restore %[1]s && foundry rewind %[1]s %[2]s`", name, r.Undo)
}

// finishRewind sees to a rewind or an update of the sandbox that was killed. The caller holds the sandbox's lock.
func finishRewind(ctx context.Context, box *record.Sandbox) error {
	host := box.Host
	if !host.IsRewinding(box.Name) {
		return nil
	}
	intent, stored, err := state.ResumeIntent[rewindIntent](
		host.Home, worktree.RewindIntent, box.Name, updateIntentVersion)
	if intent == nil {
		return err
	}
	if stored.ID != box.ID {
		return intent.Done() // of an earlier sandbox with this name
	}
	r := rewinding{stored, box, intent}
	err = box.WithLock(ctx, record.CheckpointLock, func() error {
		return r.whilePaused(ctx, func() error { return r.apply(ctx) })
	})
	if err := r.end(ctx, err); err != nil {
		return err
	}
	if r.Undo == "" {
		host.Report.Note("an interrupted %s of %s had changed nothing, and is called off", r.what(), box.Name)
	} else {
		host.Report.Note("finished the interrupted %[4]s of %[1]s to %[2]s; `foundry rewind %[1]s %[3]s` undoes it",
			box.Name, r.To, r.Undo, r.what())
	}
	return nil
}
