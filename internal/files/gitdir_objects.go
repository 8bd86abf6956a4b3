package files

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// inScratch gives use an empty host-only folder. Git writes there, and never in the sandbox's git directory.
func inScratch(c worktree.Checkout, use func(dir string) error) error {
	dir := filepath.Join(c.HostGitDir(), "foundry-scratch")
	if err := errors.Join(safefs.RemoveAll(dir), safefs.Dir(dir).Make(0o700)); err != nil {
		return err
	}
	return errors.Join(use(dir), safefs.RemoveAll(dir))
}

// packInto packs what commit reaches in repo, for the git directory GitDir below private.
func packInto(
	ctx context.Context, c worktree.Checkout, private *safefs.Root, gitDir string, repo git.Repo, commit, option string,
) error {
	packs := path.Join(gitDir, "objects", "pack")
	if err := private.MkdirAll(packs); err != nil {
		return err
	}
	return inScratch(c, func(dir string) error {
		args := []string{"pack-objects", "--revs", "--quiet", "--delta-base-offset", option, filepath.Join(dir, "pack")}
		if err := repo.Pipe(ctx, strings.NewReader(commit+"\n"), nil, args...); err != nil {
			return err
		}
		return safefs.In(dir, func(scratch *safefs.Root) error {
			files, err := scratch.ReadDir(".")
			for _, file := range files {
				err = errors.Join(err, scratch.Rename(file.Name(), private, path.Join(packs, file.Name())))
			}
			return err
		})
	})
}

// indexInto runs `git read-tree`, and gives its index to the git directory GitDir below private.
func indexInto(ctx context.Context, c worktree.Checkout, private *safefs.Root, gitDir string, g git.Repo, args ...string) error {
	return inScratch(c, func(dir string) error {
		index := filepath.Join(dir, "index")
		if err := g.WithEnv("GIT_INDEX_FILE="+index).Run(ctx, append([]string{"read-tree"}, args...)...); err != nil {
			return err
		}
		return worktree.CopyIndexInto(index, private, path.Join(gitDir, "index"))
	})
}

// RepairGitDir gives a restored checkout a git directory like the host's, if its own had been deleted.
func RepairGitDir(ctx context.Context, c worktree.Checkout, branch string) error {
	return safefs.In(c.SandboxGitDir(), func(root *safefs.Root) (err error) {
		if entries, err := root.ReadDir("."); err != nil || len(entries) > 0 {
			return err
		}
		private := gitDir{mirror: c.Mirror, branch: branch}
		if private.listing, err = c.Mirror.LastRefs(); err != nil {
			return err
		}
		if private.commit, err = c.HostBranchTip(); err != nil {
			return err
		}
		if private.excludes, err = userExcludes(ctx, c.Mirror); err != nil {
			return err
		}
		if err := c.Mirror.ReadSettings(ctx); err != nil {
			return err
		}
		if err := private.render(root); err != nil {
			return err
		}
		if err := packInto(ctx, c, root, "", c.Mirror.Work(), private.commit, "--local"); err != nil {
			return err
		}
		return indexInto(ctx, c, root, "", c.HostGit(), private.commit)
	})
}
