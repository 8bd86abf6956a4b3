package sandbox

import (
	"context"

	"foundry/internal/git"
	"foundry/internal/record"
	"foundry/worktree"
)

// OfferedRefs returns what a fetch from the sandbox's origin brings besides that origin's own refs.
func OfferedRefs(ctx context.Context, box *record.Sandbox) (map[string]worktree.BranchTip, error) {
	known, err := new(Branches).readTarget(ctx, box, readPositionNote(box).Guessed)
	if err != nil {
		return nil, err
	}
	mirror := box.Checkout().Mirror
	refs := map[string]worktree.BranchTip{worktree.OfferedTarget: {GitDir: mirror.Upstream().Dir, Commit: box.Base}}
	if len(known.Tips) == 0 {
		return refs, nil
	}
	// A shallow checkout may lack the commits between two tips, which is no reason to fail a fetch of the origin.
	refs[worktree.OfferedTarget], _, err = newestOf(ctx, mirror.Seeing(known.Tips...), known.Tips)
	if git.Failed(err) {
		box.Host.Report.Warn("the sandbox may not get the newest commit of %s: %v", known.Name, err)
	} else if err != nil {
		return nil, err
	}
	if _, branch, onlyRemote := box.Source.SplitBranch(known.Name); box.Source.HasOrigin() && !onlyRemote {
		local, err := worktree.ReadTip(ctx, sourceRepo(box), git.Heads+branch)
		if local.Commit != "" {
			refs[worktree.OfferedLocal+branch] = local
		}
		return refs, err
	}
	return refs, nil
}

// trackingRefs returns those of the sandbox's refs that a fetch would move to a commit of its target.
func trackingRefs(ctx context.Context, box *record.Sandbox, target TargetBranch) (map[string]string, error) {
	source, branch, _ := box.Source.SplitBranch(target.Name)
	refs := map[string]string{}
	for _, at := range placesOf(box, target.Name) {
		tip, err := worktree.ReadTip(ctx, at.repo, at.ref)
		if err != nil {
			return nil, err
		}
		name := git.Remotes + source.RemoteName() + "/" + branch
		if at == (place{sourceRepo(box), git.Heads + branch}) {
			name = box.Source.LocalRef(branch)
		}
		if tip.Commit == target.Commit {
			refs[name] = tip.Commit
		}
	}
	return refs, nil
}
