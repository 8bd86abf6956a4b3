package diff

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"foundry/internal/fileops"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// largestUncommitted bounds the packed size of what is not committed, and the size of one file that git is to read.
const largestUncommitted = 256 << 20

// addUncommitted has the sandbox pack its files, and compares them in a quarantine that it then removes.
func (r reviewer) addUncommitted(ctx context.Context, found fileops.Surveyed) (err error) {
	dir, err := safefs.TempDir("foundry-diff-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, safefs.RemoveAll(dir)) }()
	quarantine, err := worktree.NewQuarantine(r.checkout.Mirror, dir)
	if err != nil {
		return err
	}
	g, review := quarantine.Repo, r.review
	tree, err := r.receiveFiles(ctx, g, found)
	if err != nil {
		return err
	}
	if err := quarantine.Check(ctx, tree); err != nil {
		return err
	}
	uncommitted, err := Trees(ctx, g, review.Head, tree.ID, r.format, r.paths...)
	if err != nil || len(uncommitted.Files) == 0 {
		return err
	}
	all := uncommitted.withoutPatch()
	if review.MergeBase != review.Head {
		if all, err = Trees(ctx, g, review.MergeBase, tree.ID, NoPatch, r.paths...); err != nil {
			return err
		}
	}
	risks, err := uncommitted.FindRisks(ctx, g)
	review.Diff, review.Uncommitted, review.Risks = all, uncommitted, append(review.Risks, risks...)
	return err
}

// receiveFiles has the sandbox's git make a tree of the files as they are, and gives g what the commits lack of it.
// That git works on a copy of its index and in a new object folder, so the sandbox's git directory stays as it is.
func (r reviewer) receiveFiles(
	ctx context.Context, g git.Repo, found fileops.Surveyed,
) (tree worktree.Wanted, err error) {
	var crowded crowdedFolder
	if found.Count > mostNewFiles {
		err := worktree.SandboxGit(r.guest).Read(ctx, nil, func(names io.Reader) (err error) {
			crowded, err = chooseCrowded(names, mostNewFiles)
			return err
		}, "ls-files", "-z", "--others", "--exclude-standard")
		if err != nil {
			return tree, err
		}
	}
	if crowded.path != "" {
		r.warn("%s", crowded.warning())
	}
	ctx, cancel := git.WithGuestTimeout(ctx)
	defer cancel()
	temp, err := r.guest.TempDir(ctx, worktree.GuestGitDir+"/index")
	if err != nil {
		return tree, err
	}
	inside := worktree.SandboxGit(r.guest).WithIndex(temp+"/index").WithObjects(temp).
		WithConfig("core.splitIndex=false", "core.safecrlf=false", "advice.addEmbeddedRepo=false").
		WithEnv("GIT_ALTERNATE_OBJECT_DIRECTORIES="+worktree.GuestGitDir+"/objects",
			"MALLOC_TOP_PAD_=4194304") // or glibc hands zlib's memory back to the kernel after each file
	inside.MaxFileSize = largestUncommitted

	tooLarge, err := changedAmong(ctx, inside, largestFirst(found.Large))
	if err != nil {
		return tree, err
	}
	if tree.ID, err = writeTree(ctx, inside, tooLarge, crowded.path); err != nil {
		return tree, err
	}
	tree.Known = slices.Compact([]string{r.review.MergeBase + "^{tree}", r.review.Head + "^{tree}"})
	err = tree.Pack(ctx, inside, func(pack io.Reader) error {
		return g.Pipe(ctx, pack, nil, "index-pack", "--stdin", fmt.Sprint("--max-input-size=", largestUncommitted))
	}, "--window=0")
	if err == nil && len(tooLarge) > 0 {
		r.warn("uncommitted changes to files past the limit of %d MiB are left out: %s",
			largestUncommitted>>20, safefs.AbridgeList(tooLarge))
	}
	return tree, err
}

// changedAmong returns those of the first few files that `git add` would read, because they are new or changed.
func changedAmong(ctx context.Context, inside git.Repo, names []string) (changed []string, err error) {
	const mostAsked = 200
	for _, name := range names[:min(len(names), mostAsked)] {
		found, err := inside.Prints(ctx, "ls-files", "--others", "--exclude-standard", "--", ":(literal)"+name)
		if !found && (err == nil || git.Failed(err)) {
			found, err = inside.Prints(ctx, "diff-files", "--name-only", "--", ":(literal)"+name)
		}
		if err != nil && !git.Failed(err) {
			return nil, err
		} else if found {
			changed = append(changed, name)
		}
	}
	return changed, nil
}

// writeTree stages all but the files leftOut and the new files in the folder crowded, and returns the tree's id.
func writeTree(ctx context.Context, inside git.Repo, leftOut []string, crowded string) (string, error) {
	const except = ":(exclude,literal)"
	args := []string{"--ignore-errors", "--"}
	if sparse, err := inside.Output(ctx, "config", "--bool", "core.sparseCheckout"); sparse == "true" {
		args = slices.Insert(args, 0, "--sparse")
	} else if err != nil && !git.Failed(err) {
		return "", err
	}
	for _, name := range leftOut {
		args = append(args, except+name)
	}
	// git add exits with 1 when it has passed over something, such as an empty nested repository.
	if crowded != "" {
		if _, err := inside.Succeeds(ctx, append([]string{"add", "--update"}, args...)...); err != nil {
			return "", err
		}
		args = append(args, except+crowded)
	}
	if crowded != "." {
		if _, err := inside.Succeeds(ctx, append([]string{"add", "--all"}, args...)...); err != nil {
			return "", err
		}
	}
	id, err := inside.Output(ctx, "write-tree")
	if err == nil && !git.IsObjectID(id) {
		err = errors.New("git in the sandbox named no tree")
	}
	return id, err
}
