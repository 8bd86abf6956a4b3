package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/fault"
)

type submodule struct{ name, path, url string }

// superproject is a repository whose submodules are to be filled.
type superproject struct {
	mirror *Mirror
	tree   *Tree
	dir    string // from the top of the workspace
	gitDir string // from the private git directory
}

const deepestSubmodule = 8

// addSubmodules fills each submodule from a mirror of its own, and returns them
// with the URLs that the sandbox sees.
func (c Checkout) addSubmodules(ctx context.Context, layout Layout, parent superproject) ([]submodule, error) {
	if layout.NoSubmodules {
		return nil, nil
	}
	modules, err := parent.tree.submodules(ctx)
	if err != nil {
		return nil, skippable(err)
	}
	modules = slices.DeleteFunc(modules, func(m submodule) bool { return parent.dir == "" && !inCone(m.path, layout.Sparse) })
	for i, module := range modules {
		if modules[i].url, err = c.addSubmodule(ctx, layout, parent, module); err != nil {
			return nil, skippable(fmt.Errorf("submodule %s: %w", module.path, err))
		}
	}
	return modules, nil
}

func skippable(err error) error {
	return fault.New(fault.Git, "%w", err).Hint("--no-submodules makes the sandbox without them")
}

func (c Checkout) addSubmodule(ctx context.Context, layout Layout, parent superproject, module submodule) (guestURL string, err error) {
	source, err := submoduleSource(ctx, parent.mirror.Source, module)
	if err != nil {
		return "", err
	}
	self := superproject{
		mirror: MirrorOf(c.Mirror.home, source),
		dir:    path.Join(parent.dir, module.path),
		gitDir: path.Join(parent.gitDir, "modules", module.name),
	}
	if strings.Count("/"+self.gitDir, "/modules/") > deepestSubmodule {
		return "", fmt.Errorf("submodules nest deeper than the limit of %d", deepestSubmodule)
	}
	layout.Transfer.Report.Step("Filling the submodule %s from %s", self.dir, source.Location)
	hold, err := self.mirror.Hold(ctx)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, hold.Unlock()) }()
	if err := self.mirror.Update(ctx, layout.Transfer); err != nil {
		return "", err
	}
	commit, err := self.mirror.Commit(ctx, parent.tree.entries[module.path].id, layout.Transfer)
	if err != nil {
		return "", err
	}
	if self.tree, err = self.mirror.Tree(ctx, commit); err != nil {
		return "", err
	}
	private := privateDir{path: filepath.Join(c.PrivateDir(), self.gitDir), mirror: self.mirror, commit: commit, mountedAt: self.dir}
	err = self.mirror.locked(ctx, layout.Transfer.Report, func() error {
		return os.CopyFS(filepath.Join(private.path, "objects"), os.DirFS(self.mirror.ObjectsDir()))
	})
	if err != nil {
		return "", err
	}
	files := git{dir: self.mirror.WorkDir(), workTree: filepath.Join(c.Dir(), self.dir)}
	// On a file system that folds case, a symlink of the repository can stand in the folder's place.
	if resolved, err := filepath.EvalSymlinks(files.workTree); err != nil || resolved != files.workTree {
		return "", errors.Join(errors.New("its path leads through a symlink"), err)
	}
	if err := files.withEnv("GIT_INDEX_FILE="+filepath.Join(private.path, "index")).run(ctx, "read-tree", "--reset", "-u", commit); err != nil {
		return "", err
	}
	if err := writeNew(filepath.Join(files.workTree, ".git"), "gitdir: "+path.Join(GuestGitDir, self.gitDir)+"\n"); err != nil {
		return "", err
	}
	if private.submodules, err = c.addSubmodules(ctx, layout, self); err != nil {
		return "", err
	}
	if layout.Filled != nil {
		layout.Filled(source)
	}
	return source.GuestURL(), private.render()
}

// submodules reads .gitmodules. A gitlink that it doesn't name stays an empty folder.
func (t *Tree) submodules(ctx context.Context) ([]submodule, error) {
	data, err := t.ReadFile(ctx, ".gitmodules")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	settings, err := decodeConfig(data)
	if err != nil {
		return nil, fmt.Errorf("read .gitmodules: %w", err)
	}
	var modules []submodule
	for _, section := range settings.Section("submodule").Subsections {
		module := submodule{name: section.Name, path: path.Clean(section.Option("path")), url: section.Option("url")}
		if t.entries[module.path].mode != modeGitlink || section.Option("update") == "none" {
			continue
		}
		overlaps := func(other submodule) bool {
			return strings.HasPrefix(other.name+"/", module.name+"/") || strings.HasPrefix(module.name, other.name+"/")
		}
		if !fs.ValidPath(module.name) || module.name == "." || slices.ContainsFunc(modules, overlaps) {
			return nil, fmt.Errorf(".gitmodules has the unsafe name %q", module.name)
		}
		modules = append(modules, module)
	}
	return modules, nil
}

// submoduleSource prefers the copy in a local source, which needs no network.
func submoduleSource(ctx context.Context, parent Source, module submodule) (Source, error) {
	if dir := filepath.Join(parent.Location, module.path); parent.Local {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return inspectPath(ctx, dir)
		}
	}
	location := resolveRelative(parent.Origin, module.url)
	if !filepath.IsAbs(location) && !strings.HasPrefix(location, "file:") {
		return parseURL(location)
	}
	if !filepath.IsAbs(parent.Location) {
		return Source{}, fmt.Errorf("a remote repository may not name the folder %s on this machine", location)
	}
	return pathSource(strings.TrimPrefix(location, "file://")), nil
}

// resolveRelative applies a submodule URL such as ../lib.git to its parent's.
func resolveRelative(base, relative string) string {
	if !strings.HasPrefix(relative, "./") && !strings.HasPrefix(relative, "../") {
		return relative
	}
	prefix := ""
	if scheme, rest, ok := strings.Cut(base, "://"); ok {
		host, rest, _ := strings.Cut(rest, "/")
		prefix, base = scheme+"://"+host, "/"+rest
	} else if host, rest, ok := strings.Cut(base, ":"); ok && !filepath.IsAbs(base) {
		prefix, base = host+":", rest
	}
	return prefix + path.Join(base, relative)
}
