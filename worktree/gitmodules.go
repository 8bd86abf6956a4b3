package worktree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// moduleEntry is a section of .gitmodules.
type moduleEntry struct{ name, path, url string }

// submodules reads .gitmodules. A gitlink that it doesn't name stays an empty folder.
func (t *Tree) submodules(ctx context.Context) ([]moduleEntry, error) {
	settings, err := t.readConfig(ctx, ".gitmodules")
	if err != nil {
		return nil, err
	}
	var modules []moduleEntry
	for _, section := range settings.Section("submodule").Subsections {
		module := moduleEntry{name: section.Name, path: path.Clean(section.Option("path")), url: section.Option("url")}
		samePath := func(other moduleEntry) bool { return other.path == module.path }
		if t.entries[module.path].mode != modeGitlink || section.Option("update") == "none" ||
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

// readConfig reads a file of the commit that is in the format of git's config. A missing one is empty.
func (t *Tree) readConfig(ctx context.Context, name string) (*gitConfig, error) {
	data, err := t.ReadFile(ctx, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// The decoder searches the sections for each line.
	const mostLines = 10 * mostSubmodules
	if bytes.Count(data, []byte("[")) > mostSubmodules {
		return nil, fmt.Errorf("%s has more sections than the limit of %d", name, mostSubmodules)
	}
	if bytes.Count(data, []byte("\n")) > mostLines {
		return nil, fmt.Errorf("%s has more lines than the limit of %d", name, mostLines)
	}
	settings, err := decodeConfig(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return settings, nil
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
