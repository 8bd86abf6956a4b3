package worktree

import (
	"context"
	"fmt"
	"path"
	"path/filepath"

	"foundry/internal/safefs"
)

// fillSubmodules writes the files and the git directory of each submodule, and of theirs.
func (c Checkout) fillSubmodules(ctx context.Context, layout Layout, private *safefs.Root, modules []submodule) error {
	for _, module := range modules {
		if err := c.fillSubmodule(ctx, private, module); err != nil {
			return fmt.Errorf("submodule %s: %w", module.dir, err)
		}
		if layout.Filled != nil {
			layout.Filled(module.mirror.Source)
		}
		if err := c.fillSubmodules(ctx, layout, private, module.nested); err != nil {
			return err
		}
	}
	return nil
}

// fillSubmodule gives the sandbox what the submodule's commit reaches, and nothing else of that repository.
func (c Checkout) fillSubmodule(ctx context.Context, private *safefs.Root, module submodule) error {
	mirror, files := module.mirror, safefs.Dir(c.Dir())
	listing, err := mirror.listingUpTo(ctx, module.commit)
	if err != nil {
		return err
	}
	if err := c.packInto(ctx, private, module.gitDir, mirror.upstream(), module.commit, "--include-tag"); err != nil {
		return err
	}
	// On a file system that folds case, a symlink of the repository can stand in the folder's place.
	if err := files.MkdirAll(module.dir); err != nil {
		return err
	}
	g := git{dir: mirror.WorkDir(), workTree: filepath.Join(c.Dir(), module.dir)}
	if err := c.indexInto(ctx, private, module.gitDir, g, "--reset", "-u", module.commit); err != nil {
		return err
	}
	link := "gitdir: " + path.Join(GuestGitDir, module.gitDir) + "\n"
	if err := files.WriteFile(path.Join(module.dir, ".git"), []byte(link), 0o644); err != nil {
		return err
	}
	return privateDir{
		path: module.gitDir, mirror: mirror, listing: listing, commit: module.commit,
		mountedAt: module.dir, submodules: module.nested,
	}.render(private)
}

// listingUpTo returns the listing, less the refs that are not in the history of commit.
func (m *Mirror) listingUpTo(ctx context.Context, commit string) (Listing, error) {
	out, err := m.upstream().output(ctx, "for-each-ref", "--merged="+commit, "--format=%(objectname)%09%(refname)")
	listing := m.Listing
	listing.Refs = parseListing(out, m.Source).Refs
	return listing, err
}
