package merge

import (
	"context"

	"foundry/internal/git"
	"foundry/worktree"
	"foundry/worktree/diff"
)

// LastSquashed returns the newest of tip's commits that a merge has squashed into head, or "". It also knows a squash
// whose conflicts the user has resolved, and whose changes are therefore not the sandbox's. g reads both commits.
func LastSquashed(ctx context.Context, mirror *worktree.Mirror, g git.Repo, head, tip string) (string, error) {
	all, err := squashes(mirror)
	if err != nil || len(all) == 0 {
		return "", err
	}
	commits, err := diff.Log(ctx, g, head, tip)
	if err != nil {
		return "", err
	}
	return (&squashFinder{user: g, head: head}).lastSquashed(ctx, all, commits)
}
