package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"foundry/internal/git"
)

// FilesCommit describes a commit of a sandbox's files as they are.
type FilesCommit struct {
	// Parent is the sandbox's HEAD.
	Parent  string
	Message string
	Author  Identity
	Sign    bool
	// Except are paths in the workspace that stay as the index has them.
	Except []string
}

// CommitFiles has the sandbox's git commit all that it doesn't ignore, and gives work.git that commit through the same
// checks as any other. It returns the parent if nothing has changed. The sandbox's HEAD and index stay as they are.
func (c Checkout) CommitFiles(ctx context.Context, guest git.Guest, wanted FilesCommit) (string, error) {
	temp, err := guest.TempDir(ctx, GuestGitDir+"/index")
	if err != nil {
		return "", err
	}
	inside, err := withLFSFilter(ctx, SandboxGit(guest).WithIndex(temp+"/index"))
	if err != nil {
		return "", err
	}
	inside = inside.WithConfig("core.splitIndex=false", "core.safecrlf=false", "advice.addEmbeddedRepo=false")
	// A stash that didn't apply leaves conflicts with no merge under way.
	if conflicted, err := inside.Prints(ctx, "ls-files", "--unmerged"); err != nil || conflicted {
		return "", cmp.Or(err, errors.New("its files have conflicts that are not resolved"))
	}
	add := []string{"add", "--all", "--"}
	for _, path := range wanted.Except {
		add = append(add, ":(exclude,literal)"+path)
	}
	// It does its work, and yet exits with 1, if such a path is ignored.
	if _, err := inside.Succeeds(ctx, add...); err != nil {
		return "", err
	}
	tree, err := objectID(inside.Output(ctx, "write-tree"))
	if err != nil {
		return "", err
	}
	if before, err := c.Mirror.Work().Output(ctx, "rev-parse", wanted.Parent+"^{tree}"); err != nil || before == tree {
		return wanted.Parent, err
	}
	args := []string{"commit-tree", tree, "-p", wanted.Parent, "-m", wanted.Message}
	if wanted.Sign {
		args = append(args, "--gpg-sign")
	}
	commit, err := objectID(inside.WithConfig("user.name="+wanted.Author.Name, "user.email="+wanted.Author.Email).
		Output(ctx, args...))
	if err != nil {
		return "", err
	}
	return commit, syncer{c, SandboxGit(guest), &SyncStatus{Sandbox: commit, synced: wanted.Parent}}.receive(ctx)
}

// withLFSFilter makes up for the sandbox's ~/.gitconfig, which git can't read while the sandbox is stopped.
func withLFSFilter(ctx context.Context, inside git.Repo) (git.Repo, error) {
	installed, err := inside.Succeeds(ctx, "lfs", "version")
	if installed {
		inside = inside.WithConfig("filter.lfs.process=git-lfs filter-process", "filter.lfs.required=true")
	}
	return inside, err
}

func objectID(answer string, err error) (string, error) {
	if err == nil && !git.IsObjectID(answer) {
		return "", fmt.Errorf("git in the sandbox answered %.100q, which is no id", answer)
	}
	return answer, err
}

// KeepCommit moves the sandbox's HEAD from parent to the commit that CommitFiles has made. It changes no file, so an
// edit that was made since stays uncommitted.
func KeepCommit(ctx context.Context, guest git.Guest, parent, commit string) error {
	inside := SandboxGit(guest)
	if head, err := inside.Output(ctx, "rev-parse", "HEAD"); err != nil || head != parent {
		return cmp.Or(err, errors.New("its HEAD has just moved"))
	}
	// The index goes first: if HEAD then fails to move, the work is merely staged.
	if err := inside.Run(ctx, "read-tree", "--reset", commit); err != nil {
		return err
	}
	return inside.Run(ctx, "update-ref", "-m", "foundry merge --all", "HEAD", commit, parent)
}
