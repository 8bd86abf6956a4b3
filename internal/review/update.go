package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/git"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/sandbox"
	"foundry/internal/signing"
	"foundry/worktree"
	"foundry/worktree/diff"
	"foundry/worktree/merge"
	"foundry/worktree/update"
)

// UpdateOptions say how a sandbox catches up with its target.
type UpdateOptions struct {
	// Merge makes a merge commit, in place of a rebase.
	Merge bool
}

// Update brings the newest commit of the sandbox's target into the branch that it is on, and keeps its uncommitted
// work. A conflict is an error, and changes nothing. It starts nothing that is stopped.
func Update(ctx context.Context, box *record.Sandbox, options UpdateOptions) (UpdateResult, error) {
	u := updater{box, options, NotUpdated(box.Name)}
	if box.Damage != nil {
		return u.result, box.Damage
	}
	box.Host.Report.Step("Updating %s", box.Name)
	target, err := sandbox.Target(ctx, box, true)
	if err != nil {
		return u.result, err
	}
	u.result.Target, u.result.TargetCommit = target.Name, target.Commit
	const attempts = 3
	for range attempts {
		if err = u.attempt(ctx); !errors.Is(err, files.ErrOutdated) {
			return u.result, err
		}
	}
	return u.result, fault.New(fault.Refused, "%w, %d times over, so nothing was changed", err, attempts).
		Hint("try again after `foundry wait %s --until attention`; "+
			"an edit that git is told to overlook, as by --assume-unchanged, has to be undone first", box.Name)
}

type updater struct {
	box     *record.Sandbox
	options UpdateOptions
	result  UpdateResult
}

func (u *updater) warn(format string, args ...any) {
	u.result.Warnings = append(u.result.Warnings, fmt.Sprintf(format, args...))
}

func (u *updater) attempt(ctx context.Context) error {
	box, result := u.box, &u.result
	now, err := sandbox.Sync(ctx, box)
	result.From, result.To, result.Warnings = now.Sandbox, now.Sandbox, []string{}
	switch {
	case err != nil:
		return err
	case now.State != worktree.InSync:
		return fault.New(fault.Refused, "it can't be updated while %s", now.Reason).
			Hint("resolve that first; `foundry status %s` shows how it stands", box.Name)
	case now.Branch == "":
		return fault.New(fault.Refused, "it is on no branch, as during a bisect").
			Hint("switch to one first: foundry exec %s -- git switch BRANCH", box.Name)
	}
	if has, err := box.Checkout().Mirror.Work().IsAncestor(ctx, result.TargetCommit, now.Sandbox); err != nil {
		return err
	} else if has {
		result.Result = update.UpToDate
		return nil
	}
	request, err := u.prepare(ctx, now)
	if err != nil {
		return err
	}
	staged, undo, err := sandbox.Update(ctx, box, request)
	if err != nil {
		return err
	}
	if undo.Label == "" {
		return u.explainConflict(request, staged)
	}
	result.Result, result.To, result.Checkpoint = staged.Kind, staged.Commit, undo.Label
	u.conclude(ctx, staged.Draft)
	return nil
}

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
	image, err := plan.InspectImage(ctx, box)
	if request.LFS = image.HasLFS; err != nil || !request.LFS {
		return request, err
	}
	tree, err := checkout.Mirror.Tree(ctx, request.Onto)
	if err != nil {
		return request, err
	}
	err = files.SupplyLargeFiles(ctx, checkout, worktree.Layout{Tree: tree, Transfer: record.GitTransfer(box)})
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

func (u *updater) explainConflict(request update.Request, staged files.StagedUpdate) error {
	result := &u.result
	result.Result, result.Conflicts = update.Conflicted, append(staged.Conflicts, staged.InTheWay...)
	names := safefs.AbridgeList(result.Conflicts)
	if len(staged.InTheWay) > 0 {
		const format = "%s would overwrite files that are untracked or ignored, so nothing was changed: %s"
		return fault.New(merge.CodeWouldOverwrite, format, result.Target, names).
			Hint("move or delete them in %s, and update again", u.box.Checkout().Dir())
	}
	what, command := "commits conflict", fmt.Sprintf("rebase %.10s", request.Onto)
	if staged.Kind == update.Merged {
		command = fmt.Sprintf("merge %.10s", request.Onto)
	} else if request.Squashed != "" {
		command = fmt.Sprintf("rebase --onto %.10s %.10s", request.Onto, request.Squashed)
	}
	if staged.Uncommitted {
		what, command = "uncommitted work conflicts", command+" --autostash"
	}
	return fault.New(merge.CodeConflict, "its %s with %s, so nothing was changed: %s", what, result.Target, names).
		Hint(`ask its agent: foundry send %s "Run git %s, and resolve the conflicts"`, result.Name, command)
}

// conclude has the host's worktree follow, and says what is left to the user.
func (u *updater) conclude(ctx context.Context, draft update.Draft) {
	name := u.box.Name
	if draft.Kind == update.Merged && !u.options.Merge {
		u.warn("%s has merge commits, which a rebase would drop, so %s was merged", name, u.result.Target)
	}
	for _, change := range draft.Changes {
		if change.After == git.ModeGitlink {
			u.warn("a submodule has changed; check it out with `foundry exec %s -- git submodule update --init`", name)
			break
		}
	}
	if now, err := sandbox.Sync(ctx, u.box); err != nil {
		u.warn("the host's worktree of %s may be behind: %v", name, err)
	} else if now.State != worktree.InSync {
		u.warn("the host's worktree of %s is behind, since %s", name, now.Reason)
	}
}
