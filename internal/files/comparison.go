package files

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/fileops"
	"foundry/internal/git"
	"foundry/internal/gitindex"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// comparison gathers the commits' files, which an unpacked workspace is compared with, and what its git directories
// tell. Nothing writes those folders meanwhile.
type comparison struct {
	snapshot.Workspace
	modules []*worktree.Mirror
	// same are the paths that need no comparing.
	same snapshot.Paths
	// unsure says that a submodule has something of which the host knows nothing.
	changed, stashed, unsure bool
}

// addRepository takes in the repository in the folder dir of the files, whose commit is tree.
func (c *comparison) addRepository(ctx context.Context, dir, gitDir string, tree *git.Tree) error {
	committed, sparse := map[string]bool{}, snapshot.Paths{}
	for _, entry := range tree.Entries {
		committed[entry.ID] = true
	}
	err := safefs.In(gitDir, func(root *safefs.Root) error {
		return gitindex.Each(root, "index", func(entry gitindex.Entry) error {
			name, isFolder := strings.CutSuffix(entry.Name, "/")
			if entry.Sparse && len(sparse) < 2*len(tree.Entries) {
				sparse[name] = true
			}
			c.changed = c.changed || !isFolder && !committed[entry.ID]
			return context.Cause(ctx)
		})
	})
	if err != nil {
		return err
	}
	for name, blob := range blobsOf(tree) {
		if full := path.Join(dir, name); !sparse.Covers(name) || safefs.Dir(c.Files.Path).Exists(full) {
			c.Base[full] = blob
		}
	}
	for _, name := range tree.Gitlinks() {
		known, err := c.addSubmodule(ctx, path.Join(dir, name), tree.Entries[name].ID)
		if err != nil {
			return err
		} else if !known {
			c.same[path.Join(dir, name)], c.unsure = true, true
		}
	}
	return nil
}

// addSubmodule reports whether the host knows the submodule in dir and all its commits, and if so takes it in.
func (c *comparison) addSubmodule(ctx context.Context, dir, commit string) (known bool, err error) {
	link, err := safefs.Dir(c.Files.Path).ReadFile(dir+"/.git", gitindex.LongestName)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist), nil // One that was never filled is an empty folder.
	}
	top, below, found := c.LinkedGitDir(dir, link)
	if !found {
		return false, nil
	}
	if info, err := safefs.Dir(top).Lstat(below); err != nil || !info.IsDir() {
		return false, nil //nolint:nilerr // A link that leads nowhere leaves the answer unknown.
	}
	gitDir := filepath.Join(top, below)
	refs, err := fileops.AllRefs(ctx, gitDir, safefs.WalkUnlocking)
	if err != nil {
		return false, err
	}
	contents := contentsOf(refs, commit)
	c.stashed = c.stashed || contents.Stashed
	for _, mirror := range c.modules {
		if !slices.ContainsFunc(contents.Tips, func(tip string) bool { return !sourceHas(ctx, mirror, tip) }) {
			if has, err := mirror.Has(ctx, commit); !has {
				return false, err
			}
			tree, err := mirror.Tree(ctx, commit)
			if err != nil {
				return false, err
			}
			c.same[dir+"/.git"] = true
			return true, c.addRepository(ctx, dir, gitDir, tree)
		}
	}
	return false, context.Cause(ctx)
}
