// Package review shows a sandbox's work and brings it out: diff, log, compare, merge and push.
// It may not make or remove a sandbox, nor let git on the host open a sandbox's git directory. It is not an API.
package review

import (
	"context"
	"errors"
	"fmt"

	"foundry/internal/git"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/status"
	"foundry/worktree"
	"foundry/worktree/diff"
)

// tip returns the commit that holds the committed work, with what
// the user should know if that isn't simply the commit of both sides.
func tip(ctx context.Context, box *record.Sandbox, synced worktree.SyncStatus) (commit, warning string, err error) {
	err = box.WithLock(ctx, record.InspectLock, func() (err error) {
		inside := sandbox.OpenGit(box)
		commit, err = box.Checkout().Tip(ctx, inside, synced)
		return errors.Join(err, inside.Close())
	})
	if err == nil && synced.State != worktree.InSync {
		warning = fmt.Sprintf("the commits up to %.10s are taken, since %s", commit, synced.Reason)
	}
	return commit, warning, err
}

// ownWork is the sandbox's committed work, and where that stands against its target.
type ownWork struct {
	sandbox.Position
	tip      string
	warnings []string
	// outOfReach says that the tip is only the last that was synced.
	outOfReach bool
}

// readOwnWork syncs first. orLast is syncOrLast's accept.
func readOwnWork(ctx context.Context, box *record.Sandbox, orLast bool) (own ownWork, err error) {
	synced, warning, err := syncOrLast(ctx, box, orLast)
	if own.outOfReach = warning != ""; own.outOfReach {
		own.tip = synced.Host
	} else if err == nil {
		own.tip, warning, err = tip(ctx, box, synced)
	}
	if err != nil {
		return own, err
	}
	own.Position, err = sandbox.PositionOf(ctx, box, own.tip)
	for _, text := range []string{warning, own.Warning} {
		if text != "" {
			own.warnings = append(own.warnings, text)
		}
	}
	return own, err
}

// work looks at what is not committed.
func (own ownWork) work(ctx context.Context, box *record.Sandbox) (*record.Work, error) {
	if own.outOfReach {
		return nil, errors.New("it is out of reach")
	} else if box.InVolumes() {
		return status.AskWork(ctx, box)
	}
	return status.ReadWork(ctx, box)
}

// Diff returns the sandbox's own work, committed or not, in all files or in those that git's pathspecs match. It starts
// nothing that is stopped.
func Diff(ctx context.Context, box *record.Sandbox, format diff.PatchFormat, paths ...string) (diff.Review, error) {
	own, err := readOwnWork(ctx, box, true)
	if err != nil {
		return diff.Review{}, err
	}
	return own.diff(ctx, box, format, paths)
}

func (own ownWork) diff(
	ctx context.Context, box *record.Sandbox, format diff.PatchFormat, paths []string,
) (review diff.Review, err error) {
	work, unknown := own.work(ctx, box)
	// In volumes no ignored file can run on the host, so a clean workspace needs no closer look.
	clean := box.InVolumes() && work != nil && !work.Uncommitted && standsAt(ctx, box, own.tip)
	err = box.WithLock(ctx, record.InspectLock, func() error {
		inside := sandbox.OpenGit(box)
		guest := git.Guest(inside)
		if own.outOfReach || clean {
			guest = nil
		}
		review, err = diff.ReviewWork(ctx, box.Checkout(), guest, own.MergeBase(), own.tip, format, paths...)
		return errors.Join(err, inside.Close())
	})
	review.Base, review.Target, review.Merged = box.Base, own.Target, own.Merged
	review.Warnings = append(review.Warnings, own.warnings...)
	if len(own.MergeBases) > 1 {
		const mixed = "%s has merged two lines of history, so the diff from %.10s also has others' changes; " +
			"`foundry log %[1]s` lists its own commits"
		review.Warnings = append(review.Warnings, fmt.Sprintf(mixed, box.Name, own.MergeBase()))
	}
	// If the sandbox's git can't be asked, the review has warned of that already.
	if unknown == nil {
		review.Warnings = append(review.Warnings, work.Warnings(box.Name)...)
	}
	return review, err
}

// standsAt reports whether the sandbox is known to be at a commit still. Otherwise its files may be clean only because
// it has just committed an edit, which the diff would lack.
func standsAt(ctx context.Context, box *record.Sandbox, commit string) bool {
	unseen := sandbox.LookIfRunning(ctx, box)
	now, unread := box.Checkout().SyncStatus()
	return unseen == nil && unread == nil && now.Sandbox == commit
}

// Log lists the sandbox's own commits, newest first, and says where they stand.
func Log(ctx context.Context, box *record.Sandbox) ([]diff.LogEntry, sandbox.Position, error) {
	own, err := readOwnWork(ctx, box, true)
	if err != nil {
		return nil, own.Position, err
	}
	for _, warning := range own.warnings {
		box.Host.Report.Warn("%s", warning)
	}
	commits, err := diff.Log(ctx, box.Checkout().Mirror.Work(), own.MergeBase(), own.tip, own.MergeBases[1:]...)
	return commits, own.Position, err
}
