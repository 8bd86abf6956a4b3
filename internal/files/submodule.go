package files

import (
	"context"
	"fmt"
	"path"
	"path/filepath"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// fillSubmodules writes the files and the git directory of each submodule, and of theirs.
func fillSubmodules(ctx context.Context, c worktree.Checkout, layout worktree.Layout, private *safefs.Root, modules []worktree.Submodule) error {
	for _, module := range modules {
		if err := fillSubmodule(ctx, c, private, module); err != nil {
			return fmt.Errorf("submodule %s: %w", module.Dir, err)
		}
		if layout.Filled != nil {
			layout.Filled(module.Mirror.Source)
		}
		if err := fillSubmodules(ctx, c, layout, private, module.Nested); err != nil {
			return err
		}
	}
	return nil
}

// fillSubmodule gives the sandbox what the submodule's commit reaches, and nothing else of that repository.
func fillSubmodule(ctx context.Context, c worktree.Checkout, private *safefs.Root, module worktree.Submodule) error {
	mirror, files := module.Mirror, safefs.Dir(c.Dir())
	listing, err := listingUpTo(ctx, mirror, module.Commit)
	if err != nil {
		return err
	}
	if err := packInto(ctx, c, private, module.GitDir, mirror.Upstream(), module.Commit, "--include-tag"); err != nil {
		return err
	}
	// On a file system that folds case, a symlink of the repository can stand in the folder's place.
	if err := files.MkdirAll(module.Dir); err != nil {
		return err
	}
	g := git.Repo{Dir: mirror.WorkDir(), WorkTree: filepath.Join(c.Dir(), module.Dir)}
	if err := indexInto(ctx, c, private, module.GitDir, g, "--reset", "-u", module.Commit); err != nil {
		return err
	}
	link := "gitdir: " + path.Join(worktree.GuestGitDir, module.GitDir) + "\n"
	if err := files.WriteFile(path.Join(module.Dir, ".git"), []byte(link), 0o644); err != nil {
		return err
	}
	return gitDir{
		path: module.GitDir, mirror: mirror, listing: listing, commit: module.Commit,
		mountedAt: module.Dir, submodules: module.Nested,
	}.render(private)
}

// listingUpTo returns the listing, less the refs that are not in the history of commit.
func listingUpTo(ctx context.Context, m *worktree.Mirror, commit string) (worktree.RemoteRefs, error) {
	out, err := m.Upstream().Output(ctx, "for-each-ref", "--merged="+commit, "--format=%(objectname)%09%(refname)")
	listing := m.Refs
	listing.IDs = worktree.ParseListing(out, m.Source).IDs
	return listing, err
}
