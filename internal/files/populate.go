package files

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// populate writes the files and the sandbox's git directory. It reads files with git on the host, so no command may
// have run in the sandbox yet.
func populate(ctx context.Context, c worktree.Checkout, layout worktree.Layout) error {
	s := seeder{c, layout}
	if err := s.checkOut(ctx); err != nil {
		return fmt.Errorf("check out %.10s: %w", layout.Tree.Commit, err)
	}
	if err := s.addGitDir(ctx); err != nil {
		return err
	}
	if err := s.addLargeFiles(ctx, s.checkOutLargeFiles); err != nil {
		return err
	}
	// With the host's index, the first `git status` inside reads no file.
	err := safefs.CopyFile(c.HostIndex().Path(), safefs.Dir(c.SandboxGitDir()), "index")
	if err != nil || len(layout.Tree.Gitlinks()) == 0 {
		return err
	}
	return worktree.HideGitlinks(ctx, c.HostGit())
}

// addGitDir writes the sandbox's git directory but for its index, and the submodules with their files.
func (s seeder) addGitDir(ctx context.Context) error {
	c, layout := s.checkout, s.layout
	top, err := newGitDir(ctx, c, layout.Tree.Commit, layout.Branch)
	if err != nil {
		return err
	}
	err = layout.WithSubmodules(ctx, c.Mirror, func(modules []worktree.Submodule) error {
		top.submodules = modules
		return s.addSubmodules(ctx, modules)
	})
	if err != nil {
		return err
	}
	top.sparse, top.target = layout.Sparse, layout.Target
	if err := top.write(); err != nil {
		return fmt.Errorf("make the sandbox's git directory: %w", err)
	}
	return nil
}

// seeder fills a new checkout.
type seeder struct {
	checkout worktree.Checkout
	layout   worktree.Layout
}

func (s seeder) checkOut(ctx context.Context) (err error) {
	g := s.checkout.HostGit().WithConfig("checkout.workers=0")
	if s.layout.Sparse != "" {
		// The setting lasts for this call alone: in a sparse checkout, git would look into the nested repositories that
		// HideGitlinks hides.
		gitDir := safefs.Dir(g.Dir)
		if err := gitDir.WriteFile(sparseFile, []byte(conePatterns(s.layout.Sparse)), 0o644); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, gitDir.RemoveAll(sparseFile)) }()
		g = g.WithConfig("core.sparseCheckout=true", "core.sparseCheckoutCone=true")
	}
	return g.Run(ctx, "read-tree", "--reset", "-u", s.layout.Tree.Commit)
}

const sparseFile = "info/sparse-checkout"

// conePatterns is what `git sparse-checkout set --cone dir` would write.
func conePatterns(dir string) string {
	escape := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)
	patterns, prefix := "/*\n", "/"
	for part := range strings.SplitSeq(dir, "/") {
		patterns += "!" + prefix + "*/\n"
		prefix += escape.Replace(part) + "/"
		patterns += prefix + "\n"
	}
	return patterns
}

// addSubmodules writes the files and the git directory of each submodule, and of theirs.
func (s seeder) addSubmodules(ctx context.Context, modules []worktree.Submodule) error {
	for _, module := range modules {
		if err := s.addSubmodule(ctx, module); err != nil {
			return fmt.Errorf("submodule %s: %w", module.Dir, err)
		}
		if s.layout.Filled != nil {
			s.layout.Filled(module.Mirror.Source)
		}
		if err := s.addSubmodules(ctx, module.Nested); err != nil {
			return err
		}
	}
	return nil
}

// addSubmodule gives the sandbox what the submodule's commit reaches, and nothing else of that repository.
func (s seeder) addSubmodule(ctx context.Context, module worktree.Submodule) (err error) {
	mirror, folder := module.Mirror, safefs.Dir(s.checkout.Dir())
	d := gitDir{
		checkout: s.checkout, path: module.GitDir, worktree: module.Dir,
		mirror: mirror, refs: mirror.Refs, commit: module.Commit, submodules: module.Nested,
	}
	if d.refs.IDs, err = mirror.Source.RefsIn(ctx, mirror.Upstream(), "--merged="+module.Commit); err != nil {
		return err
	}
	if err := d.addObjects(ctx, mirror.Upstream(), "--include-tag"); err != nil {
		return err
	}
	// On a file system that folds case, a symlink of the repository can stand in the folder's place.
	if err := folder.MkdirAll(module.Dir); err != nil {
		return err
	}
	g := git.Repo{Dir: mirror.WorkDir(), WorkTree: filepath.Join(s.checkout.Dir(), module.Dir)}
	if err := d.addIndex(ctx, g, "--reset", "-u"); err != nil {
		return err
	}
	link := "gitdir: " + path.Join(worktree.GuestGitDir, module.GitDir) + "\n"
	return errors.Join(folder.WriteFile(path.Join(module.Dir, ".git"), []byte(link), 0o644), d.write())
}
