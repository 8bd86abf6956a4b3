package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"foundry/internal/fault"
	"foundry/state"
	"foundry/worktree"
)

// holding runs use under one of the sandbox's lesser locks.
func (b *Sandbox) holding(ctx context.Context, kind string, use func() error) error {
	lock, err := state.Acquire(ctx, b.manager.Home.Lock(kind, b.Name), nil)
	if err != nil {
		return err
	}
	return errors.Join(use(), lock.Unlock())
}

// The lesser locks, in the order in which they are taken.
const (
	checkpointLock = "checkpoint"
	lookLock       = "look" // held while foundry's own scripts look at the files
	syncLock       = "sync"
)

// briefScript is Script for a caller that sets no deadline of its own.
func (b *Sandbox) briefScript(ctx context.Context, stdin io.Reader, stdout io.Writer, script string, args ...string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, scriptTimeout, fmt.Errorf("git in the sandbox gave no answer within %s", scriptTimeout))
	defer cancel()
	return b.Script(ctx, stdin, stdout, script, args...)
}

// tip syncs, and returns the commit that holds the committed work, with what
// the user should know if that isn't simply the commit of both sides.
func (b *Sandbox) tip(ctx context.Context) (commit, warning string, err error) {
	standing, err := b.Sync(ctx)
	if err != nil {
		return "", "", err
	}
	err = b.holding(ctx, lookLock, func() (err error) {
		commit, err = b.Checkout().Tip(ctx, b.briefScript, standing)
		return err
	})
	if err == nil && standing.State != worktree.InSync {
		warning = fmt.Sprintf("the commits up to %.10s are taken, since %s", commit, standing.Reason)
	}
	return commit, warning, err
}

// Review returns the sandbox's work, committed or not. It starts nothing that is stopped.
func (b *Sandbox) Review(ctx context.Context, format worktree.PatchFormat) (review worktree.Review, err error) {
	tip, warning, err := b.tip(ctx)
	if err != nil {
		return review, err
	}
	err = b.holding(ctx, lookLock, func() error {
		review, err = b.Checkout().Review(ctx, b.briefScript, b.Base, tip, format)
		return err
	})
	if warning != "" {
		review.Warnings = append(review.Warnings, warning)
	}
	// If the sandbox's git can't be asked, the review has warned of that already.
	if work, unknown := b.Work(ctx); unknown == nil {
		review.Warnings = append(review.Warnings, work.besideHead(b.Name)...)
	}
	return review, err
}

// Log lists the commits made since the base, newest first.
func (b *Sandbox) Log(ctx context.Context) ([]worktree.LogEntry, error) {
	tip, warning, err := b.tip(ctx)
	if err != nil {
		return nil, err
	}
	if warning != "" {
		b.manager.Report.Warn("%s", warning)
	}
	return b.Checkout().Mirror.Log(ctx, b.Base, tip)
}

// Merge brings the sandbox's commits into the user's checkout at request.Dir.
func (b *Sandbox) Merge(ctx context.Context, request worktree.MergeRequest) (merged worktree.Merged, err error) {
	if request.Dir, err = state.RealPath(request.Dir); err != nil {
		return merged, err
	}
	if state.Within(request.Dir, string(b.manager.Home)) {
		return merged, fault.New(fault.Refused, "%s is in foundry's home, where a sandbox can write", request.Dir).Hint("run `foundry merge %s` in your own checkout", b.Name)
	}
	tip, warning, err := b.tip(ctx)
	if err != nil {
		return merged, err
	}
	// Commits that the host has already can be merged with no engine.
	work, unknown := b.Work(ctx)
	merged, err = b.Checkout().Merge(ctx, request, b.Base, tip, b.Branch)
	if warning != "" {
		merged.Warnings = append(merged.Warnings, warning)
	}
	merged.Warnings = append(merged.Warnings, work.besideHead(b.Name)...)
	if unknown != nil || work == nil {
		why := cmp.Or(unknown, errors.New("its git could not tell"))
		merged.Warnings = append(merged.Warnings, fmt.Sprintf("%s may have uncommitted work: %v", b.Name, why))
	} else if work.Uncommitted {
		merged.Warnings = append(merged.Warnings, fmt.Sprintf("%s has uncommitted work, which is not merged; `foundry diff %[1]s` shows it", b.Name))
	}
	return merged, err
}
