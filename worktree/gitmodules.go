package worktree

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
)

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
