package sandbox

import (
	"context"
	"errors"
	"time"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

const (
	rewindIntentVersion = 1
	// rewindTimeout bounds the part of a rewind that Ctrl-C doesn't end.
	rewindTimeout = 10 * time.Minute
)

// rewindIntent is stored under the sandbox's name from before it is paused until it goes on.
type rewindIntent struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	To      string `json:"to"`
	// Undo, the checkpoint with what the sandbox had, is set before the first change.
	Undo string `json:"undo,omitempty"`
	// Plan is set for as long as the files may be half rewound.
	Plan *worktree.RewindPlan `json:"plan,omitempty"`
}

// A rewinding is a rewind whose intent is held. So is the sandbox's lock.
type rewinding struct {
	rewindIntent
	box    *Sandbox
	intent *state.Intent
}

func (r *rewinding) staged() string { return r.box.Path(scratchFolder, "rewind") }

// whilePaused runs change while nothing in the sandbox can write its files, and so swap
// a folder for a symlink under the host's hands. On half a tree the sandbox stays paused.
func (r *rewinding) whilePaused(ctx context.Context, change func() error) error {
	return r.box.holding(ctx, lookLock, func() error {
		return r.box.holding(ctx, syncLock, func() error {
			resume, err := r.box.pause(ctx)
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
	if err := r.box.Checkout().CanRewind(); err != nil {
		return err
	}
	warnings, err := r.box.Checkout().Rewind(ctx, r.staged(), *r.Plan)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		r.box.manager.Report.Warn("%s: %s", r.box.Name, warning)
	}
	whole := r.rewindIntent
	whole.Plan = nil
	if err := state.UpdateIntent(r.intent, whole); err != nil {
		return err
	}
	r.rewindIntent = whole
	return errors.Join(r.box.touch(), crashpoint.At("rewind.whole"))
}

// end lets go of the intent after the outcome err. Half a tree is left to the next command.
func (r *rewinding) end(err error) error {
	if r.Plan == nil {
		return errors.Join(err, safefs.RemoveAll(r.staged()), r.intent.Done())
	}
	name := r.box.Name
	return fault.New(fault.Failed, "the rewind of %s to %s is not finished, so nothing may run in it: %w",
		name, r.To, errors.Join(err, r.intent.Abandon())).
		Hint("mend that, and the next command finishes it; or go back with "+
			"`foundry destroy %[1]s && foundry restore %[1]s && foundry rewind %[1]s %[2]s`", name, r.Undo)
}

func (m *Manager) isRewinding(name string) bool { return m.Home.HasIntent(worktree.RewindIntent, name) }

// finishRewind sees to a rewind of the sandbox that was killed. The caller holds the sandbox's lock.
func (b *Sandbox) finishRewind(ctx context.Context) error {
	m := b.manager
	if !m.isRewinding(b.Name) {
		return nil
	}
	intent, record, err := state.ResumeIntent[rewindIntent](m.Home, worktree.RewindIntent, b.Name, rewindIntentVersion)
	if intent == nil {
		return err
	}
	if record.ID != b.ID {
		return intent.Done() // of an earlier sandbox with this name
	}
	r := rewinding{record, b, intent}
	err = b.holding(ctx, checkpointLock, func() error {
		return r.whilePaused(ctx, func() error { return r.apply(ctx) })
	})
	if err := r.end(err); err != nil {
		return err
	}
	if r.Undo == "" {
		m.Report.Note("an interrupted rewind of %s had changed nothing, and is called off", b.Name)
	} else {
		m.Report.Note("finished the interrupted rewind of %[1]s to %[2]s; `foundry rewind %[1]s %[3]s` undoes it",
			b.Name, r.To, r.Undo)
	}
	return nil
}

func (m *Manager) recoverRewinds(ctx context.Context) error {
	names, err := m.Home.IntentKeys(worktree.RewindIntent)
	for _, name := range names {
		// Whoever has the lock is the rewind itself, or sees to it first.
		_, failure := m.ifFree(name, func() error {
			box, err := m.settle(ctx, name)
			if errors.Is(err, ErrNoSandbox) {
				return m.Home.DropIntent(worktree.RewindIntent, name)
			} else if err != nil {
				return err
			}
			return box.Damage
		})
		err = errors.Join(err, failure)
	}
	return err
}
