package merge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"foundry/internal/git"
	"foundry/internal/progress"
	"foundry/internal/safefs"
	"foundry/internal/timing"
	"foundry/state"
	"foundry/worktree"
)

// RecoverMerges finishes or undoes the merges whose commands were killed, and says which.
func RecoverMerges(ctx context.Context, home state.Home, report progress.Reporter) error {
	keys, err := home.IntentKeys(intentKind)
	for _, key := range keys {
		record, p, unread := state.ResumeIntent[*intent](home, intentKind, key, intentVersion)
		if err = errors.Join(err, unread); record == nil {
			continue
		}
		p.record = record
		if failure := p.recover(ctx, report); failure != nil {
			failure = fmt.Errorf("recover the interrupted merge of %s into %s: %w", p.Sandbox, p.Checkout, failure)
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (p *intent) recover(ctx context.Context, report progress.Reporter) error {
	// The checkout may be on a disk that comes back.
	if !safefs.Dir(p.GitDir).Exists(".") || !safefs.Dir(p.Checkout).Exists(".") {
		return p.record.Abandon()
	}
	if err := p.clearGitLocks(ctx); err != nil {
		return errors.Join(err, p.record.Abandon())
	}
	err := p.end(ctx)
	what := fmt.Sprintf("the interrupted merge of %s into %s", p.Sandbox, p.Checkout)
	switch {
	case p.Outcome == nil, p.DryRun:
	case p.Outcome.Finished:
		report.Warn("%s is now finished; `git status` there shows any conflicts", what)
	case len(p.Outcome.Kept) > 0:
		report.Warn("%s is undone, except in files that you have changed since, which may still hold its work: %s",
			what, safefs.AbridgeList(p.Outcome.Kept))
	default:
		report.Warn("%s is undone; run `foundry merge %s` again", what, p.Sandbox)
	}
	return err
}

// clearGitLocks removes the locks of a git that was killed along with foundry.
func (p *intent) clearGitLocks(ctx context.Context) error {
	common, err := worktree.CommonDir(ctx, p.user())
	if err != nil {
		return err
	}
	const reftable = "reftable/tables.list"
	own, shared := []string{"HEAD", "ORIG_HEAD", "AUTO_MERGE", reftable}, []string{"packed-refs", reftable}
	if p.Plan != nil && p.Plan.Branch != "" {
		shared = append(shared, git.Heads+p.Plan.Branch)
	}
	// Foundry's own lock is empty if it was killed between making and filling it.
	lock, err := safefs.Dir(p.GitDir).Lstat("index.lock")
	if err == nil && lock.Size() == 0 && p.Outcome == nil && !p.draftDir().Exists(".") {
		own = append(own, "index")
	}
	return errors.Join(clearDeadLocks(ctx, safefs.Dir(p.GitDir), own), clearDeadLocks(ctx, safefs.Dir(common), shared))
}

// clearDeadLocks waits for the locks on some of git's files to go, and removes those that
// stay. A living git holds these only for moments.
func clearDeadLocks(ctx context.Context, gitDir safefs.Dir, names []string) error {
	const longestHeld, interval = 2 * time.Second, 20 * time.Millisecond
	for len(names) > 0 {
		name := names[0] + ".lock"
		lock, err := gitDir.Lstat(name)
		if err == nil && time.Since(lock.ModTime()).Abs() < longestHeld {
			if err := timing.Sleep(ctx, interval); err != nil {
				return err
			}
			continue
		}
		if err == nil {
			err = gitDir.Remove(name)
		}
		if err != nil && !absent(err) {
			return err
		}
		names = names[1:]
	}
	return nil
}
