package files

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"foundry/internal/safefs"
	"foundry/worktree"
)

// Populate writes the files and the private git directory. It reads files with
// git on the host, so no command may have run in the sandbox yet.
func Populate(ctx context.Context, c worktree.Checkout, layout worktree.Layout) error {
	if err := checkOut(ctx, c, layout); err != nil {
		return fmt.Errorf("check out %.10s: %w", layout.Tree.Commit, err)
	}
	if err := safefs.Dir(c.SandboxGitDir()).Make(0o755); err != nil {
		return err
	}
	err := safefs.In(c.SandboxGitDir(), func(root *safefs.Root) error { return fillPrivate(ctx, c, layout, root) })
	if err != nil {
		return err
	}
	if len(layout.Tree.Gitlinks()) == 0 {
		return nil
	}
	return worktree.HideGitlinks(ctx, c.HostGit())
}

func fillPrivate(ctx context.Context, c worktree.Checkout, layout worktree.Layout, root *safefs.Root) (err error) {
	private := gitDir{
		mirror: c.Mirror, listing: c.Mirror.Refs,
		commit: layout.Tree.Commit, branch: layout.Branch, sparse: layout.Sparse,
	}
	if private.excludes, err = userExcludes(ctx, c.Mirror); err != nil {
		return err
	}
	err = c.Mirror.WithSubmodules(ctx, layout, func(modules []worktree.Submodule) error {
		private.submodules = modules
		if err := fillSubmodules(ctx, c, layout, root, modules); err != nil {
			return worktree.Skippable(err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := private.render(root); err != nil {
		return fmt.Errorf("make the sandbox's git directory: %w", err)
	}
	if err := fetchLFS(ctx, c, layout, root); err != nil {
		return err
	}
	// With the host's index, the first `git status` inside reads no file.
	return worktree.CopyIndexInto(c.IndexFile(), root, "index")
}

func checkOut(ctx context.Context, c worktree.Checkout, layout worktree.Layout) error {
	g := c.HostGit().WithConfig("checkout.workers=0")
	if layout.Sparse == "" {
		return g.Run(ctx, "read-tree", "--reset", "-u", layout.Tree.Commit)
	}
	// The setting lasts for this call alone: in a sparse checkout, git would
	// look into the nested repositories that HideGitlinks hides.
	patterns := filepath.Join(c.HostGitDir(), "info", "sparse-checkout")
	if err := safefs.WriteNew(patterns, conePatterns(layout.Sparse)); err != nil {
		return err
	}
	g = g.WithConfig("core.sparseCheckout=true", "core.sparseCheckoutCone=true")
	return errors.Join(g.Run(ctx, "read-tree", "--reset", "-u", layout.Tree.Commit), safefs.RemoveIfPresent(patterns))
}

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
