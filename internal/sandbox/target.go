package sandbox

import (
	"cmp"
	"context"
	"slices"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/record"
	"foundry/worktree"
	"foundry/worktree/push"
)

// TargetBranch is the branch that a sandbox's work is meant for, and its newest commit.
type TargetBranch struct {
	// Name is spelled as for `new --from`: main, or origin/main if the user's own branch is not to count.
	Name   string
	Commit string
}

// Target returns the sandbox's target as the host knows it: the user's own branch, or their origin's if that only adds
// to it. With fetch it first asks the origin, which only warns if that fails, and the sandbox can then read the commit.
func Target(ctx context.Context, box *record.Sandbox, fetch bool) (TargetBranch, error) {
	known, err := new(Branches).readTarget(ctx, box, readPositionNote(box).Guessed)
	if err != nil {
		return TargetBranch{}, err
	}
	if fetch && known.Name != "" {
		if known.Tips, err = fetchTarget(ctx, box, known); err != nil {
			return TargetBranch{}, err
		}
	}
	if len(known.Tips) == 0 {
		const none = "%s has no branch %s, and no default branch to take its place"
		return TargetBranch{}, fault.New(fault.NotFound, none, box.Source.Location, cmp.Or(box.Target, "main")).
			Hint("make that branch, or use git inside: `foundry attach %s`", box.Name)
	}
	mirror := box.Checkout().Mirror
	newest, diverged, err := newestOf(ctx, mirror.Seeing(known.Tips...), known.Tips)
	if err == nil && fetch {
		if diverged && box.Source.Local {
			box.Host.Report.Warn("your branch %s and its origin have diverged, so yours is taken", known.Name)
		}
		err = mirror.Import(ctx, newest, record.GitTransfer(box))
	}
	return TargetBranch{known.Name, newest.Commit}, err
}

// fetchTarget asks the remote, and returns the tips less those that its answer outdates.
func fetchTarget(ctx context.Context, box *record.Sandbox, known branchTips) ([]worktree.BranchTip, error) {
	source, branch, onlyRemote := box.Source.SplitBranch(known.Name)
	if pushed, err := new(Branches).hasPushedTo(box, known.Name); err != nil || pushed || !hasRemote(source) {
		return known.Tips, err
	}
	remote := push.NewRemote(box.Checkout(), source, record.GitTransfer(box))
	if _, err := remote.Refresh(ctx); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		box.Host.Report.Warn("%s can't be read, so %s is taken as last fetched (%v)", source.Origin, known.Name, err)
		return known.Tips, nil
	}
	places := []place{{remote.Dir(), git.Heads + branch}}
	if source.Local && !onlyRemote {
		places = slices.Insert(places, 0, place{sourceRepo(box), git.Heads + branch})
	}
	tips, err := new(Branches).tips(ctx, places)
	if err == nil && len(tips) == 0 {
		box.Host.Report.Warn("%s no longer has the branch %s, so it is taken as last fetched", source.Origin, branch)
		tips = known.Tips
	}
	return tips, err
}

// newestOf returns the first tip, or one that only adds to it. diverged says that another has commits which it lacks.
func newestOf(
	ctx context.Context, g git.Repo, tips []worktree.BranchTip,
) (newest worktree.BranchTip, diverged bool, err error) {
	newest = tips[0]
	for _, tip := range tips[1:] {
		if tip.Commit == newest.Commit {
			continue
		}
		shared, err := g.Find(ctx, "merge-base", newest.Commit, tip.Commit)
		if err != nil {
			return newest, false, err
		}
		if shared == newest.Commit {
			newest = tip
		} else if shared != tip.Commit {
			diverged = true
		}
	}
	return newest, diverged, nil
}
