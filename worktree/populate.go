package worktree

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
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
	// Filled, if not nil, is told the source of each submodule.
	Filled func(Source)
}

// Populate writes the files and the private git directory. It reads files with
// git on the host, so no command may have run in the sandbox yet.
func (c Checkout) Populate(ctx context.Context, layout Layout) error {
	if err := c.checkOut(ctx, layout); err != nil {
		return fmt.Errorf("check out %.10s: %w", layout.Tree.Commit, err)
	}
	private := privateDir{path: c.PrivateDir(), mirror: c.Mirror, commit: layout.Tree.Commit, branch: layout.Branch, sparse: layout.Sparse}
	var err error
	if private.excludes, err = c.Mirror.userExcludes(ctx); err != nil {
		return err
	}
	if private.submodules, err = c.addSubmodules(ctx, layout, superproject{c.Mirror, layout.Tree, "", ""}); err != nil {
		return err
	}
	if err := private.render(); err != nil {
		return fmt.Errorf("make the sandbox's git directory: %w", err)
	}
	if err := c.fetchLFS(ctx, layout); err != nil {
		return err
	}
	// With the host's index, the first `git status` inside reads no file.
	if err := copyIndex(c.index(), filepath.Join(c.PrivateDir(), "index")); err != nil {
		return err
	}
	if len(layout.Tree.gitlinks()) == 0 {
		return nil
	}
	return hideGitlinks(ctx, c.host())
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
	return errors.Join(g.run(ctx, "read-tree", "--reset", "-u", layout.Tree.Commit), os.Remove(patterns))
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

// copyIndex keeps the index's time, by which git tells which entries to distrust.
func copyIndex(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.WriteFile(to, data, 0o644); err != nil {
		return err
	}
	return os.Chtimes(to, time.Time{}, info.ModTime())
}

func writeNew(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}
