package update

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"foundry/internal/git"
	"foundry/worktree"
)

// replay is a temporary repository in the sandbox. It shares the objects and settings of the sandbox's own, and none
// of its refs. Of the files it has only the .gitattributes, which choose the merge drivers.
type replay struct {
	Request
	git git.Repo
}

func newReplay(ctx context.Context, guest git.Guest, request Request) (replay, error) {
	dir, err := guest.TempDir(ctx, "")
	if err != nil {
		return replay{}, err
	}
	g := git.Repo{Guest: guest, Checkout: dir}
	if err := g.WithEnv("GIT_DEFAULT_HASH="+git.FormatOf(request.Head)).Run(ctx, "init", "--quiet"); err != nil {
		return replay{}, err
	}
	g = g.WithObjects(worktree.GuestGitDir+"/objects").
		WithEnv("GIT_SHALLOW_FILE="+worktree.GuestGitDir+"/shallow", "GIT_LFS_SKIP_SMUDGE=1").
		WithConfig("core.sparseCheckout=true", "core.sparseCheckoutCone=false", "rerere.enabled=false",
			"user.name="+request.Committer.Name, "user.email="+request.Committer.Email)
	steps := [][]string{
		{"sparse-checkout", "set", ".gitattributes"},
		{"config", "include.path", worktree.GuestGitDir + "/config"},
		{"checkout", "--quiet", "--detach", request.Head},
	}
	if request.Signing != "" {
		steps = append(steps, []string{"config", "--add", "include.path", request.Signing})
	}
	for _, step := range steps {
		if err := g.Run(ctx, step...); err != nil {
			return replay{}, err
		}
	}
	return replay{request, g}, nil
}

// commits moves HEAD to the updated branch, and returns its commit.
func (r replay) commits(ctx context.Context) (kind Kind, commit string, err error) {
	if kind, err = r.choose(ctx); err != nil {
		return kind, "", err
	}
	switch kind {
	case FastForward:
		err = r.git.Run(ctx, "reset", "--quiet", "--hard", r.Onto)
	case Merged:
		err = r.merge(ctx)
	default:
		err = r.git.Run(ctx, "rebase", "--quiet", "--merge", "--no-autosquash", "--no-fork-point",
			"--onto", r.Onto, cmp.Or(r.Squashed, r.Onto))
	}
	if err == nil {
		commit, err = objectID(ctx, r.git, "rev-parse", "HEAD")
	}
	return kind, commit, err
}

func (r replay) choose(ctx context.Context) (Kind, error) {
	if behind, err := r.git.IsAncestor(ctx, r.Head, r.Onto); behind || err != nil {
		return FastForward, err
	}
	// A rebase drops merge commits, and with them whatever was changed in them.
	merges, err := r.git.Count(ctx, "--count", "--merges", r.Head, "^"+r.Onto, "^"+cmp.Or(r.Squashed, r.Onto), "--")
	if r.Merge || merges > 0 {
		return Merged, err
	}
	return Rebased, err
}

func (r replay) merge(ctx context.Context) (err error) {
	other := r.Onto
	if r.Squashed != "" {
		// Git then finds the bases that it would have found had the squash been a merge.
		if other, err = r.standIn(ctx, r.Onto+"^{tree}", "-p", r.Onto, "-p", r.Squashed); err != nil {
			return err
		}
	}
	if err := r.git.Run(ctx, "merge", "--quiet", "--no-commit", "--no-ff", other); err != nil {
		return err
	}
	tree, err := objectID(ctx, r.git, "write-tree")
	if err != nil {
		return err
	}
	message := fmt.Sprintf("Merge branch '%s' into %s", r.Target, r.Branch)
	args := []string{"commit-tree", "-m", message, "-p", r.Head, "-p", r.Onto}
	if r.Signing != "" {
		args = append(args, "--gpg-sign")
	}
	commit, err := objectID(ctx, r.git, append(args, tree)...)
	if err != nil {
		return err
	}
	return r.git.Run(ctx, "reset", "--quiet", "--hard", commit)
}

// uncommitted takes trees that each follow from the one before, and the first from Head. It returns what each
// becomes on the new HEAD.
func (r replay) uncommitted(ctx context.Context, trees ...string) (moved []string, err error) {
	parent := r.Head
	for _, tree := range trees {
		if parent, err = r.standIn(ctx, tree, "-p", parent); err != nil {
			return nil, err
		}
		if err := r.git.Run(ctx, "cherry-pick", "--no-commit", parent); err != nil {
			return nil, err
		}
		if tree, err = objectID(ctx, r.git, "write-tree"); err != nil {
			return nil, err
		}
		moved = append(moved, tree)
	}
	return moved, nil
}

// standIn makes a commit that no branch will have.
func (r replay) standIn(ctx context.Context, tree string, parents ...string) (string, error) {
	args := append([]string{"commit-tree", "--no-gpg-sign", "-m", "foundry update"}, parents...)
	return objectID(ctx, r.git, append(args, tree)...)
}

// conflicts returns the files that have stopped git, or else its failure.
func (r replay) conflicts(ctx context.Context, failure error) ([]string, error) {
	if !git.Failed(failure) {
		return nil, failure
	}
	names, err := unmergedPaths(ctx, r.git)
	if len(names) == 0 || err != nil {
		return nil, errors.Join(failure, err)
	}
	return names, nil
}

func objectID(ctx context.Context, g git.Repo, args ...string) (string, error) {
	id, err := g.Output(ctx, args...)
	if err == nil && !git.IsObjectID(id) {
		return "", fmt.Errorf("git %s in the sandbox named no object", args[0])
	}
	return id, err
}
