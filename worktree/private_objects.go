package worktree

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"strings"

	"foundry/internal/safefs"
)

// inScratch gives use an empty host-only folder. Git writes there, and never in the sandbox's git directory.
func (c Checkout) inScratch(use func(dir string) error) error {
	dir := filepath.Join(c.AdminDir(), "foundry-scratch")
	if err := errors.Join(safefs.RemoveAll(dir), safefs.Dir(dir).Make(0o700)); err != nil {
		return err
	}
	return errors.Join(use(dir), safefs.RemoveAll(dir))
}

// packInto packs what commit reaches in repo, for the git directory gitDir below private.
func (c Checkout) packInto(
	ctx context.Context, private *safefs.Root, gitDir string, repo git, commit, option string,
) error {
	packs := path.Join(gitDir, "objects", "pack")
	if err := private.MkdirAll(packs); err != nil {
		return err
	}
	return c.inScratch(func(dir string) error {
		args := []string{"pack-objects", "--revs", "--quiet", "--delta-base-offset", option, filepath.Join(dir, "pack")}
		if err := repo.pipe(ctx, strings.NewReader(commit+"\n"), nil, args...); err != nil {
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

// indexInto runs `git read-tree`, and gives its index to the git directory gitDir below private.
func (c Checkout) indexInto(ctx context.Context, private *safefs.Root, gitDir string, g git, args ...string) error {
	return c.inScratch(func(dir string) error {
		index := filepath.Join(dir, "index")
		if err := g.withEnv("GIT_INDEX_FILE="+index).run(ctx, append([]string{"read-tree"}, args...)...); err != nil {
			return err
		}
		return copyIndexInto(index, private, path.Join(gitDir, "index"))
	})
}

// MendPrivate gives a restored checkout a git directory like the host's, if its own had been deleted.
func (c Checkout) MendPrivate(ctx context.Context, branch string) error {
	return safefs.In(c.PrivateDir(), func(root *safefs.Root) (err error) {
		if entries, err := root.ReadDir("."); err != nil || len(entries) > 0 {
			return err
		}
		private := privateDir{mirror: c.Mirror, branch: branch}
		if private.listing, err = c.Mirror.LastListing(); err != nil {
			return err
		}
		if private.commit, err = c.hostTip(); err != nil {
			return err
		}
		if private.excludes, err = c.Mirror.userExcludes(ctx); err != nil {
			return err
		}
		if err := c.Mirror.readSettings(ctx); err != nil {
			return err
		}
		if err := private.render(root); err != nil {
			return err
		}
		if err := c.packInto(ctx, root, "", c.Mirror.work(), private.commit, "--local"); err != nil {
			return err
		}
		return c.indexInto(ctx, root, "", c.host(), private.commit)
	})
}
