// Package update has a sandbox's own git work out what its branch, index and files would be on a newer commit of its
// target. That git writes only to temporary folders and adds objects, and none runs on the host. It is not an API.
package update

import (
	"context"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/worktree"
)

// Request says what to bring up to date, and how. The sandbox can read all its commits.
type Request struct {
	// Branch is the one that the sandbox is on, and Head its commit.
	Branch, Head string
	// Target is the branch to catch up with, and Onto its newest commit, which Head lacks.
	Target, Onto string
	// Squashed is the newest of Head's commits that Onto has as a squash or has rewritten, or "".
	Squashed string
	Merge    bool

	// Committer makes the new commits.
	Committer worktree.Identity
	// Signing is the sandbox's path of the settings that sign commits, or "".
	Signing string
	// LFS says that the sandbox has git-lfs.
	LFS bool
}

// Kind says how an update ended.
type Kind string

// The kinds of result.
const (
	UpToDate    Kind = "up_to_date"
	FastForward Kind = "fast_forward"
	Rebased     Kind = "rebased"
	Merged      Kind = "merged"
	Conflicted  Kind = "conflict"
	Failed      Kind = "failed"
)

// Draft is an update that has been worked out. All of it is the sandbox's word, and its folders last as long as the
// connection to the guest.
type Draft struct {
	// Kind is what it does or, if there are Conflicts, what it has tried.
	Kind Kind
	// With Conflicts, the rest is empty. Uncommitted says that the commits alone would have had none.
	Conflicts   []string
	Uncommitted bool

	// Commit is the new HEAD, and Index the sandbox's path of the new index.
	Commit, Index string
	// Changes are what happens to the files. Files is the sandbox's path of a folder with just their new versions.
	Changes []Change
	Files   string

	inside git.Repo
}

// Make drafts an update. Staged changes stay staged, and unstaged ones unstaged.
func Make(ctx context.Context, guest git.Guest, request Request) (Draft, error) {
	d := Draft{inside: worktree.SandboxGit(guest).WithConfig("core.splitIndex=false", "core.safecrlf=false")}
	if request.LFS {
		// The helper of a stopped sandbox doesn't have the home, with its settings.
		d.inside = d.inside.WithConfig("filter.lfs.process=git-lfs filter-process", "filter.lfs.required=true").
			WithEnv("GIT_LFS_SKIP_DOWNLOAD_ERRORS=1")
	}
	if unmerged, err := unmergedPaths(ctx, d.inside); err != nil {
		return d, err
	} else if len(unmerged) > 0 {
		return d, fault.New(fault.Refused, "it has an unresolved conflict in %s", unmerged[0]).
			Hint("resolve that and `git add` the file first")
	}
	staged, err := readStaged(ctx, d.inside)
	if err != nil {
		return d, err
	}
	working, err := readWorking(ctx, d.inside)
	if err != nil {
		return d, err
	}
	r, err := newReplay(ctx, guest, request)
	if err != nil {
		return d, err
	}
	var trees []string
	if d.Kind, d.Commit, err = r.commits(ctx); err == nil {
		trees, err = r.uncommitted(ctx, staged.tree, working.tree)
		d.Uncommitted = err != nil
	}
	if err != nil {
		d.Conflicts, err = r.conflicts(ctx, err)
		return d, err
	}
	d.Index = staged.file
	if d.Files, err = staged.checkOut(ctx, trees[0]); err != nil {
		return d, err
	}
	if working.tree != staged.tree {
		if d.Files, err = working.checkOut(ctx, trees[1]); err != nil {
			return d, err
		}
	}
	d.Changes, err = listChanges(ctx, d.inside, working.tree, trees[1])
	return d, err
}
