package worktree

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/git"
)

// moduleEntry is a section of .gitmodules.
type moduleEntry struct{ name, path, url string }

// Submodules reads .gitmodules. A gitlink that it doesn't name stays an empty folder.
func Submodules(ctx context.Context, t *git.Tree) ([]moduleEntry, error) {
	settings, err := t.ParseConfig(ctx, ".gitmodules")
	if err != nil {
		return nil, err
	}
	var modules []moduleEntry
	for _, section := range settings.Section("submodule").Subsections {
		module := moduleEntry{name: section.Name, path: path.Clean(section.Option("path")), url: section.Option("url")}
		samePath := func(other moduleEntry) bool { return other.path == module.path }
		if t.Entries[module.path].Mode != git.ModeGitlink || section.Option("update") == "none" ||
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
