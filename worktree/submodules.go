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

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
)

// Submodule is one that its mirror has the commit of. The top repository is one with no name.
type Submodule struct {
	Name   string
	Dir    string // from the top of the workspace
	GitDir string // from the private git directory
	Mirror *Mirror
	Commit string
	Nested []Submodule
}

// submoduleFetch is one walk through a repository's submodules.
type submoduleFetch struct {
	layout  Layout
	top     *Mirror
	mirrors map[string]*Mirror // by location
	holds   []*state.Lock
	seen    int
}

// WithSubmodules fetches the submodules that the layout permits, and holds their mirrors while use runs.
func (m *Mirror) WithSubmodules(ctx context.Context, layout Layout, use func([]Submodule) error) (err error) {
	if layout.NoSubmodules {
		return use(nil)
	}
	fetch := &submoduleFetch{layout: layout, top: m, mirrors: map[string]*Mirror{}}
	defer func() {
		for _, hold := range fetch.holds {
			err = errors.Join(err, hold.Unlock())
		}
	}()
	modules, err := fetch.below(ctx, Submodule{Mirror: m}, layout.Tree, 1)
	if err != nil {
		return Skippable(err)
	}
	return use(modules)
}

func Skippable(err error) error {
	return fault.New(fault.Git, "%w", err).Hint("--no-submodules makes the sandbox without them")
}

func (f *submoduleFetch) below(ctx context.Context, parent Submodule, tree *git.Tree, depth int) ([]Submodule, error) {
	entries, err := Submodules(ctx, tree)
	if err != nil {
		return nil, err
	}
	if depth == 1 {
		entries = slices.DeleteFunc(entries, func(e moduleEntry) bool { return !inCone(e.path, f.layout.Sparse) })
	}
	if f.seen += len(entries); f.seen > git.MostSubmodules {
		return nil, fmt.Errorf("there are more submodules than the limit of %d", git.MostSubmodules)
	}
	if len(entries) > 0 && depth > git.DeepestSubmodule {
		return nil, fmt.Errorf("submodules nest deeper than the limit of %d", git.DeepestSubmodule)
	}
	var modules []Submodule
	for _, entry := range entries {
		module := Submodule{
			Name: entry.name, Commit: tree.Entries[entry.path].Id,
			Dir: path.Join(parent.Dir, entry.path), GitDir: path.Join(parent.GitDir, "modules", entry.name),
		}
		source, permitted, err := f.locate(ctx, parent, entry)
		if err != nil {
			return nil, fmt.Errorf("submodule %s: %w", module.Dir, err)
		}
		if permitted {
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
		// A thousand lists of a remote's choosing are too much to hold. listingUpTo reads what it needs.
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
	source, known, err := submoduleSource(ctx, parent.Mirror.Source, entry)
	if err != nil {
		return source, false, err
	}
	if filepath.IsAbs(source.Location) && state.Within(source.Location, string(f.top.Home)) {
		return source, false, fmt.Errorf("%s lies in the foundry home, where sandboxes write", source.Location)
	}
	// The top repository counts, and not the parent: trust in one repository is no trust in its owner's others.
	if known || f.top.Source.SharesOwner(source.Location) {
		return source, true, nil
	}
	permitted, err := f.layout.Permit.allows(Dependency{
		File: path.Join(parent.Dir, ".gitmodules"), Key: "submodule " + path.Join(parent.Dir, entry.path),
		Location: source.Location,
	})
	return source, permitted, err
}

// submoduleSource prefers the copy in a local source, which needs no network.
// A known one is a copy that the user has set up as a submodule.
func submoduleSource(ctx context.Context, parent Source, entry moduleEntry) (source Source, known bool, err error) {
	if parent.Local {
		if _, err := safefs.Dir(parent.Location).Lstat(path.Join(entry.path, ".git")); err == nil {
			return localSubmodule(ctx, parent, entry)
		}
	}
	location := resolveRelative(parent.Origin, entry.url)
	if filepath.IsAbs(location) {
		location, err = state.RealPath(location)
		source = pathSource(location)
	} else {
		source, err = parseURL(location)
	}
	if err == nil && filepath.IsAbs(source.Location) && !filepath.IsAbs(parent.Location) {
		err = fmt.Errorf("a remote repository may not name the folder %s on this machine", source.Location)
	}
	return source, false, err
}

func localSubmodule(ctx context.Context, parent Source, entry moduleEntry) (source Source, known bool, err error) {
	if source, err = InspectPath(ctx, filepath.Join(parent.Location, entry.path)); err != nil {
		return source, false, err
	}
	// Only its origin is served to a sandbox.
	source.Remotes = nil
	if source.gitDir != "" && state.Within(source.gitDir, parent.gitDir) {
		return source, true, nil
	}
	// `git submodule add` leaves the git directory of an existing clone where it is.
	urls, err := parent.User().Settings(ctx, `^submodule\..*\.url$`)
	return source, slices.ContainsFunc(slices.Collect(maps.Values(urls)), func(url string) bool {
		return strings.TrimSuffix(cleanOrigin(parent.Location, url), "/") == strings.TrimSuffix(source.Origin, "/")
	}), err
}
