package review

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/git"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/sandbox"
	"foundry/worktree"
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
	// The mirror's copy of the target may be older than what the sandbox has.
	if box.Source.Local && !safefs.Exists(box.Source.Location) {
		return u.result, fault.New(fault.NotFound, "its target is in %s, which is gone", box.Source.Location).
			Hint("put that checkout back, or use git inside: `foundry attach %s`", box.Name)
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

func (u *updater) explainConflict(request update.Request, staged files.StagedUpdate) error {
	result := &u.result
	result.Result, result.Conflicts = update.Conflicted, slices.Concat(staged.Conflicts, staged.InTheWay)
	names := safefs.AbridgeList(result.Conflicts)
	if len(staged.InTheWay) > 0 {
		const format = "%s would overwrite files that are untracked or ignored, so nothing was changed: %s"
		workspace, _ := worktree.Folders(u.box.Checkout())
		return fault.New(merge.CodeWouldOverwrite, format, result.Target, names).
			Hint("move or delete them in %s, and update again", workspace.Path)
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
		u.warn("the host's %s of %s may be behind: %v", u.box.HostSide(), name, err)
	} else if now.State != worktree.InSync {
		u.warn("the host's %s of %s is behind, since %s", u.box.HostSide(), name, now.Reason)
	}
}
