package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"foundry/internal/git"
	"foundry/internal/record"
	"foundry/worktree"
	"foundry/worktree/diff"
	"foundry/worktree/merge"
)

// placer works out a Position with git.
type placer struct {
	mirror *worktree.Mirror
	git    git.Repo
	base   string
	known  branchTips
}

func newPlacer(box *record.Sandbox, known branchTips) placer {
	mirror := box.Checkout().Mirror
	return placer{mirror, mirror.Seeing(slices.Concat(known.Tips, known.Others)...), box.Base, known}
}

// place also returns the last tip that had work of the sandbox's own, given the one before.
func (p placer) place(ctx context.Context, tip, own string) (position Position, _ string, err error) {
	if position, err = p.count(ctx, tip); err != nil {
		return position, own, err
	}
	if position.Ahead > 0 {
		// A merge of the target that leaves no difference is the sandbox catching up with its own squash.
		caughtUp := false
		if own != "" && own != tip {
			if caughtUp, err = p.isEmptyMerge(ctx, tip, position.MergeBase()); err != nil {
				return position, own, err
			}
		}
		if !caughtUp {
			own = tip
		}
	}
	unmoved := !slices.ContainsFunc(slices.Concat(p.known.Tips, p.known.Others), func(branch worktree.BranchTip) bool {
		return !slices.Contains(position.MergeBases, branch.Commit)
	})
	if own == "" || own == tip && position.Ahead > 0 && unmoved {
		return position, own, nil
	}
	if position.Merged, err = p.isMerged(ctx, own); err != nil {
		position.Warning = fmt.Sprintf("it is unknown whether the work was merged: %v", err)
	}
	return position, own, context.Cause(ctx)
}

// count fills in all of a position but what is merged.
func (p placer) count(ctx context.Context, tip string) (position Position, err error) {
	position.Target = p.known.Name
	others := append(worktree.Commits(p.known.Tips), p.base)
	out, err := p.git.Find(ctx, append([]string{"merge-base", "--all", tip}, others...)...)
	if err != nil {
		return position, err
	}
	// The base comes last: beside it, the target's commit gives the diff that a pull request shows.
	bases := strings.Fields(out)
	if len(bases) == 0 || slices.Contains(bases, p.base) {
		bases = append(slices.DeleteFunc(bases, func(id string) bool { return id == p.base }), p.base)
	}
	position.MergeBases = bases
	position.Ahead, err = p.git.Count(ctx, slices.Concat([]string{"--count", tip, "--not"}, bases, []string{"--"})...)
	if err != nil || len(p.known.Tips) == 0 {
		return position, err
	}
	newest, _, err := newestOf(ctx, p.git, p.known.Tips)
	if err == nil && !slices.Contains(bases, newest.Commit) {
		position.Behind, err = p.git.Count(ctx, "--count", newest.Commit, "^"+tip, "--")
	}
	return position, err
}

func (p placer) isEmptyMerge(ctx context.Context, tip, mergeBase string) (bool, error) {
	out, err := p.git.Output(ctx, "rev-parse", tip+"^{tree}", mergeBase+"^{tree}", tip+"^@")
	ids := strings.Fields(out)
	return len(ids) > 3 && ids[0] == ids[1], err
}

// isMerged reports whether the target or one of the other branches has tip, or all its changes.
func (p placer) isMerged(ctx context.Context, tip string) (bool, error) {
	const limit = 10 * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the search took longer than %s", limit))
	defer cancel()
	if id, err := p.git.Commit(ctx, tip); id == "" {
		return false, err
	}
	merged, err := p.isIn(ctx, tip, worktree.Commits(p.known.Tips))
	for _, other := range worktree.Commits(p.known.Others) {
		if err == nil && !merged {
			merged, err = p.isIn(ctx, tip, []string{other})
		}
	}
	return merged, err
}

// isIn is isMerged for the commits at which the host has one branch.
func (p placer) isIn(ctx context.Context, tip string, branch []string) (bool, error) {
	if len(branch) == 0 {
		return false, nil
	}
	shared, err := p.git.Find(ctx, append([]string{"merge-base", tip}, branch...)...)
	if err != nil || shared == tip {
		return err == nil, err
	}
	// A forge squashes all that the branch lacks, and foundry only what came after the base.
	for _, from := range slices.Compact([]string{cmp.Or(shared, p.base), p.base}) {
		if found, err := diff.Squashed(ctx, p.git, from, tip, branch); err != nil || found == tip {
			return err == nil, err
		}
	}
	for _, head := range branch {
		if found, err := merge.LastSquashed(ctx, p.mirror, p.git, head, tip); err != nil || found == tip {
			return err == nil, err
		}
	}
	return false, nil
}
