package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
)

// The limits on the submodules of one sandbox, nested ones included.
const (
	deepestSubmodule = 8
	mostSubmodules   = 1000
)

// Submodule is one whose commit is in its mirror.
type Submodule struct {
	Name   string
	Dir    string // from the top of the workspace
	GitDir string // from the top of the sandbox's git directory
	Mirror *Mirror
	Commit string
	Nested []Submodule
}

// WithSubmodules fetches the submodules that the layout permits, and holds their mirrors while use runs.
func (l Layout) WithSubmodules(ctx context.Context, top *Mirror, use func([]Submodule) error) error {
	if l.NoSubmodules {
		return nil
	}
	f := &submoduleFetch{layout: l, top: top, mirrors: map[string]*Mirror{}}
	modules, err := f.below(ctx, Submodule{Mirror: top}, l.Tree, 1)
	if err == nil {
		err = use(modules)
	}
	if err != nil {
		err = fault.New(fault.Git, "%w", err).Hint("--no-submodules makes the sandbox without them")
	}
	for _, hold := range f.holds {
		err = errors.Join(err, hold.Unlock())
	}
	return err
}

// submoduleFetch is one walk through a repository's submodules.
type submoduleFetch struct {
	layout  Layout
	top     *Mirror
	mirrors map[string]*Mirror // by location
	holds   []*state.Lock
	seen    int
}

func (f *submoduleFetch) below(ctx context.Context, parent Submodule, tree *git.Tree, depth int) ([]Submodule, error) {
	entries, err := readGitmodules(ctx, tree)
	if err != nil {
		return nil, err
	}
	if depth == 1 {
		entries = slices.DeleteFunc(entries, func(e moduleEntry) bool { return !inCone(e.path, f.layout.Sparse) })
	}
	if f.seen += len(entries); f.seen > mostSubmodules {
		return nil, fmt.Errorf("there are more submodules than the limit of %d", mostSubmodules)
	}
	if len(entries) > 0 && depth > deepestSubmodule {
		return nil, fmt.Errorf("submodules nest deeper than the limit of %d", deepestSubmodule)
	}
	var modules []Submodule
	for _, entry := range entries {
		module := Submodule{
			Name: entry.name, Commit: tree.Entries[entry.path].ID,
			Dir: path.Join(parent.Dir, entry.path), GitDir: path.Join(parent.GitDir, "modules", entry.name),
		}
		if source, permitted, err := f.locate(ctx, parent, entry); err != nil {
			return nil, fmt.Errorf("submodule %s: %w", module.Dir, err)
		} else if permitted {
			module.Mirror = MirrorOf(f.top.Home, source)
			modules = append(modules, module)
		}
	}
	for i := range modules {
		module := &modules[i]
		tree, err := f.fetch(ctx, module)
		if err != nil {
			return nil, fmt.Errorf("submodule %s: %w", module.Dir, err)
		}
		if module.Nested, err = f.below(ctx, *module, tree, depth+1); err != nil {
			return nil, err
		}
	}
	return modules, nil
}

// inCone reports whether a sparse checkout of dir has the entry name.
func inCone(name, dir string) bool {
	parent := path.Dir(name)
	return dir == "" || parent == "." || strings.HasPrefix(name, dir+"/") || strings.HasPrefix(dir+"/", parent+"/")
}

// fetch brings a submodule's commit into its mirror.
func (f *submoduleFetch) fetch(ctx context.Context, module *Submodule) (tree *git.Tree, err error) {
	location, transfer := module.Mirror.Source.Location, f.layout.Transfer
	transfer.Report.Step("Fetching the submodule %s from %s", module.Dir, location)
	if f.mirrors[location] == nil {
		hold, err := module.Mirror.Hold(ctx)
		if err != nil {
			return nil, err
		}
		f.holds, f.mirrors[location] = append(f.holds, hold), module.Mirror
		if err := module.Mirror.Update(ctx, transfer); err != nil {
			return nil, err
		}
		// A thousand lists of a remote's choosing are too much to hold. Whoever needs the refs reads them again.
		module.Mirror.Refs.IDs = nil
	}
	module.Mirror = f.mirrors[location]
	if module.Commit, err = module.Mirror.Commit(ctx, module.Commit, transfer); err != nil {
		return nil, err
	}
	return module.Mirror.Tree(ctx, module.Commit)
}

// locate finds where a submodule comes from, and whether the user's git may read that.
func (f *submoduleFetch) locate(ctx context.Context, parent Submodule, entry moduleEntry) (Source, bool, error) {
	source, setUpByUser, err := submoduleSource(ctx, parent.Mirror.Source, entry)
	if err == nil && filepath.IsAbs(source.Location) && state.Within(source.Location, string(f.top.Home)) {
		err = fmt.Errorf("%s lies in the foundry home, where sandboxes write", source.Location)
	}
	if err != nil || setUpByUser {
		return source, err == nil, err
	}
	permitted, err := f.layout.Permit.permits(f.top.Source, source.Location, Dependency{
		File: path.Join(parent.Dir, ".gitmodules"), Key: "submodule " + path.Join(parent.Dir, entry.path),
		Location: source.Location,
	})
	return source, permitted, err
}

// moduleEntry is a section of .gitmodules.
type moduleEntry struct{ name, path, url string }

// readGitmodules lists a commit's submodules. A gitlink that .gitmodules doesn't name stays an empty folder.
func readGitmodules(ctx context.Context, tree *git.Tree) (modules []moduleEntry, err error) {
	settings, err := readCommittedConfig(ctx, tree, ".gitmodules")
	if err != nil {
		return nil, err
	}
	for _, section := range settings.Section("submodule").Subsections {
		module := moduleEntry{name: section.Name, path: path.Clean(section.Option("path")), url: section.Option("url")}
		samePath := func(other moduleEntry) bool { return other.path == module.path }
		if tree.Entries[module.path].Mode != git.ModeGitlink || section.Option("update") == "none" ||
			slices.ContainsFunc(modules, samePath) {
			continue
		}
		overlaps := func(other moduleEntry) bool {
			return strings.HasPrefix(other.name+"/", module.name+"/") || strings.HasPrefix(module.name, other.name+"/")
		}
		if !fs.ValidPath(module.name) || module.name == "." || slices.ContainsFunc(modules, overlaps) {
			return nil, fmt.Errorf(".gitmodules has the unsafe name %.200q", module.name)
		}
		modules = append(modules, module)
	}
	return modules, nil
}

// submoduleSource prefers the copy in a local source, which needs no network. setUpByUser says that the user has set
// that copy up as a submodule.
func submoduleSource(ctx context.Context, parent Source, entry moduleEntry) (s Source, setUpByUser bool, err error) {
	if parent.Local {
		if _, err := safefs.Dir(parent.Location).Lstat(path.Join(entry.path, ".git")); err == nil {
			return localSubmodule(ctx, parent, entry)
		}
	}
	location := resolveRelative(parent.Origin, entry.url)
	if filepath.IsAbs(location) {
		location, err = state.RealPath(location)
		s = pathSource(location)
	} else {
		s, err = parseURL(location)
	}
	if err == nil && filepath.IsAbs(s.Location) && !filepath.IsAbs(parent.Location) {
		err = fmt.Errorf("a remote repository may not name the folder %s on this machine", s.Location)
	}
	return s, false, err
}

func localSubmodule(ctx context.Context, parent Source, entry moduleEntry) (s Source, setUpByUser bool, err error) {
	if s, err = InspectPath(ctx, filepath.Join(parent.Location, entry.path)); err != nil {
		return s, false, err
	}
	// Only its origin is served to a sandbox.
	s.Remotes = nil
	if s.gitDir != "" && state.Within(s.gitDir, parent.gitDir) {
		return s, true, nil
	}
	// `git submodule add` leaves the git directory of an existing clone where it is.
	urls, err := parent.Git().Settings(ctx, `^submodule\..*\.url$`)
	return s, slices.ContainsFunc(slices.Collect(maps.Values(git.Values(urls))), func(url string) bool {
		return strings.TrimSuffix(cleanOrigin(parent.Location, url), "/") == strings.TrimSuffix(s.Origin, "/")
	}), err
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
