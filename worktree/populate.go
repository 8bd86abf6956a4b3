package worktree

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/safefs"
)

// Layout says what a new checkout holds.
type Layout struct {
	Tree   *Tree
	Branch string
	// Sparse, if set, is the one folder to check out, beside the files above it.
	Sparse string
	// LFS says that the sandbox has git-lfs.
	LFS          bool
	NoSubmodules bool
	Transfer     Transfer
	// Permit is asked about each dependency that needs trust. One that lacks it is left out.
	Permit Permit
	// Filled, if not nil, is told the source of each submodule.
	Filled func(Source)
}

// Populate writes the files and the private git directory. It reads files with
// git on the host, so no command may have run in the sandbox yet.
func (c Checkout) Populate(ctx context.Context, layout Layout) error {
	if err := c.checkOut(ctx, layout); err != nil {
		return fmt.Errorf("check out %.10s: %w", layout.Tree.Commit, err)
	}
	if err := safefs.Dir(c.PrivateDir()).Make(0o755); err != nil {
		return err
	}
	err := safefs.In(c.PrivateDir(), func(root *safefs.Root) error { return c.fillPrivate(ctx, layout, root) })
	if err != nil {
		return err
	}
	if len(layout.Tree.gitlinks()) == 0 {
		return nil
	}
	return hideGitlinks(ctx, c.host())
}

func (c Checkout) fillPrivate(ctx context.Context, layout Layout, root *safefs.Root) (err error) {
	private := privateDir{
		mirror: c.Mirror, listing: c.Mirror.Listing,
		commit: layout.Tree.Commit, branch: layout.Branch, sparse: layout.Sparse,
	}
	if private.excludes, err = c.Mirror.userExcludes(ctx); err != nil {
		return err
	}
	err = c.Mirror.withSubmodules(ctx, layout, func(modules []submodule) error {
		private.submodules = modules
		if err := c.fillSubmodules(ctx, layout, root, modules); err != nil {
			return skippable(err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := private.render(root); err != nil {
		return fmt.Errorf("make the sandbox's git directory: %w", err)
	}
	if err := c.fetchLFS(ctx, layout, root); err != nil {
		return err
	}
	// With the host's index, the first `git status` inside reads no file.
	return copyIndexInto(c.index(), root, "index")
}

func (c Checkout) index() string { return filepath.Join(c.AdminDir(), "index") }

func (c Checkout) checkOut(ctx context.Context, layout Layout) error {
	g := c.host().withConfig("checkout.workers=0")
	if layout.Sparse == "" {
		return g.run(ctx, "read-tree", "--reset", "-u", layout.Tree.Commit)
	}
	// The setting lasts for this call alone: in a sparse checkout, git would
	// look into the nested repositories that hideGitlinks hides.
	patterns := filepath.Join(c.AdminDir(), "info", "sparse-checkout")
	if err := writeNew(patterns, conePatterns(layout.Sparse)); err != nil {
		return err
	}
	g = g.withConfig("core.sparseCheckout=true", "core.sparseCheckoutCone=true")
	return errors.Join(g.run(ctx, "read-tree", "--reset", "-u", layout.Tree.Commit), removeIfPresent(patterns))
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

// inCone reports whether a sparse checkout of dir has the entry name.
func inCone(name, dir string) bool {
	parent := path.Dir(name)
	return dir == "" || parent == "." || strings.HasPrefix(name, dir+"/") || strings.HasPrefix(dir+"/", parent+"/")
}

func (t *Tree) gitlinks() []string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(t.entries)) {
		if t.entries[name].mode == modeGitlink {
			names = append(names, name)
		}
	}
	return names
}

// hideGitlinks marks every gitlink skip-worktree. Otherwise the user's own
// `git status` would enter the nested repository and obey its config.
func hideGitlinks(ctx context.Context, g git) error {
	out, err := g.output(ctx, "ls-files", "--stage", "-z")
	if err != nil {
		return err
	}
	var names strings.Builder
	for _, line := range fields(out) {
		if facts, name, _ := strings.Cut(line, "\t"); strings.HasPrefix(facts, modeGitlink) && strings.HasSuffix(facts, " 0") {
			names.WriteString(name + "\x00")
		}
	}
	if names.Len() == 0 {
		return nil
	}
	return g.pipe(ctx, strings.NewReader(names.String()), nil, "update-index", "--skip-worktree", "-z", "--stdin")
}
