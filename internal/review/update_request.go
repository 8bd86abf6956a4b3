package review

import (
	"cmp"
	"context"
	"errors"
	"time"

	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/signing"
	"foundry/worktree"
	"foundry/worktree/diff"
	"foundry/worktree/merge"
	"foundry/worktree/update"
)

// prepare gives the sandbox all that it needs to draft the update.
func (u *updater) prepare(ctx context.Context, now worktree.SyncStatus) (request update.Request, err error) {
	box, checkout := u.box, u.box.Checkout()
	request = update.Request{
		Branch: now.Branch, Head: now.Sandbox, Target: u.result.Target, Onto: u.result.TargetCommit,
		Merge: u.options.Merge, Committer: box.Settings.Identity,
	}
	if box.Settings.Git.Signing != (signing.Key{}) {
		if request.Signing = plan.GuestSigningConfig; sandbox.GatewayReady(ctx, box) != nil {
			return request, fault.New(fault.Refused, "its commits are signed by its gateway, which isn't running").
				Hint("run `foundry start %s` first", box.Name)
		}
	}
	from, err := checkout.Mirror.Work().Find(ctx, "merge-base", request.Onto, request.Head)
	if err != nil || from == "" {
		return request, cmp.Or(err, errors.New("it has no history in common with its target"))
	}
	if request.Squashed, err = findSquashed(ctx, checkout.Mirror, from, request); err != nil {
		u.warn("it is unknown whether %s has some of the commits as a squash: %v", request.Target, err)
	}
	if request.Squashed == "" {
		if rewritten, err := request.BaseRewritten(ctx, checkout.Mirror.Work(), box.Base); err != nil {
			u.warn("it is unknown whether %s has rewritten the sandbox's base: %v", request.Target, err)
		} else if rewritten {
			request.Squashed = box.Base
			u.warn("%s has rewritten %.10s, where %s started, so its new version is taken",
				request.Target, box.Base, box.Name)
		}
	}
	image, err := plan.InspectImage(ctx, box)
	if request.LFS = image.HasLFS; err != nil || !request.LFS {
		return request, err
	}
	tree, err := checkout.Mirror.Tree(ctx, request.Onto)
	if err != nil {
		return request, err
	}
	err = box.Files().SupplyLargeFiles(ctx, worktree.Layout{Tree: tree, Transfer: record.GitTransfer(box)})
	if err != nil {
		u.warn("new Git LFS files stay pointers, unless the sandbox can fetch them itself: %v", err)
	}
	return request, context.Cause(ctx)
}

// findSquashed returns the newest commit after from that a rebase may drop, along with all before it. A Position's
// won't do, as its squash may be on a line of the target that the request's commit lacks.
func findSquashed(ctx context.Context, mirror *worktree.Mirror, from string, r update.Request) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("the search took longer than a minute"))
	defer cancel()
	recorded, err := merge.LastSquashed(ctx, mirror, mirror.Work(), r.Onto, r.Head)
	if err != nil {
		return "", err
	}
	found, err := diff.Squashed(ctx, mirror.Work(), cmp.Or(recorded, from), r.Head, []string{r.Onto})
	if err != nil {
		return recorded, err
	}
	return cmp.Or(found, recorded), nil
}
