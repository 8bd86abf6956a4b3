// Package files decides what a confined command may read and write on the host,
// and afterwards puts aside what it must not have made. It confines nothing
// itself, and deletes nothing that a command made.
package files

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/state"
)

// Access is what a command may do with a path.
type Access int

// The kinds of access.
const (
	Read Access = iota
	Write
	Hidden
)

// Region is a file or folder whose access differs from that of its parent.
type Region struct {
	Path   string
	Access Access
	Dir    bool
}

// Layout is the host's files as a command sees them. All outside its regions can only be read.
type Layout struct {
	// Regions have no symlink in their paths. An inner one follows the outer one.
	Regions []Region
	// Pinned are writable folders that may not be renamed, since that would move a region out of its rule.
	Pinned []string
	// Links replace read-only files where the system can mount a symlink. Elsewhere those stay as they are.
	Links []Link
}

// Link shows the symlink Source, which the command can see, in the place of the file Path.
type Link struct{ Path, Source string }

// Access says what the layout allows at a path without symlinks.
func (l Layout) Access(path string) Access {
	for _, region := range slices.Backward(l.Regions) {
		if state.Within(path, region.Path) {
			return region.Access
		}
	}
	return Read
}

// pathSet maps existing paths without symlinks to whether each is a folder.
type pathSet map[string]bool

func (s pathSet) add(r state.Route) {
	if r.Info != nil {
		s[r.End] = r.Info.IsDir()
	}
}

// nearest returns the length of the innermost member that is path or holds it, or 0.
func (s pathSet) nearest(path string) int {
	for {
		if _, ok := s[path]; ok {
			return len(path)
		}
		if path == "/" {
			return 0
		}
		path = filepath.Dir(path)
	}
}

// sets are the rules, resolved. Only lifted has paths that don't exist too.
type sets struct{ writable, readOnly, hidden, readable, lifted pathSet }

// access lets the innermost rule decide on reading. On writing, any denial wins, but for a lifted guard.
func (s sets) access(path string) Access {
	hidden, writable := s.hidden.nearest(path), s.writable.nearest(path)
	switch {
	case hidden > s.readable.nearest(path) && hidden >= writable:
		return Hidden
	case writable > 0 && s.readOnly.nearest(path) <= s.lifted.nearest(path):
		return Write
	}
	return Read
}

// canReplace reports whether a command could put something else at path, were it not for a region there.
func (s sets) canReplace(path string) bool { return s.access(filepath.Dir(path)) == Write }

// layout also pins the folders above links.
func (s sets) layout(links []state.Symlink) Layout {
	all := pathSet{}
	for _, set := range []pathSet{s.writable, s.readOnly, s.hidden, s.readable} {
		maps.Copy(all, set)
	}
	var layout Layout
	pinned := pathSet{}
	pinAbove := func(path string) {
		for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
			if s.access(dir) == Write && s.canReplace(dir) {
				pinned[dir] = true
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(all)) {
		outer := Read
		if path != "/" {
			outer = s.access(filepath.Dir(path))
		}
		if access := s.access(path); access != outer {
			layout.Regions = append(layout.Regions, Region{path, access, all[path]})
			pinAbove(path)
		}
	}
	for _, l := range links {
		pinAbove(l.Path)
	}
	layout.Pinned = slices.Sorted(maps.Keys(pinned))
	return layout
}

// Pattern names host paths, each with all that lies below it.
type Pattern struct {
	// Path is absolute, and literal.
	Path string
	// Glob, if not empty, chooses paths below Path.
	Glob string
}

// Parse reads a path or a glob. A name that exists is taken literally, as "app/[id]" is.
func Parse(text string, base hostpath.Base) (Pattern, error) {
	if text == "" || strings.ContainsRune(text, 0) {
		return Pattern{}, fault.New(fault.Config, "%q is not a path", text)
	}
	if strings.HasPrefix(text, "~") && text != "~" && !strings.HasPrefix(text, "~/") {
		return Pattern{}, fault.New(fault.Config, "%q names another user's home", text).
			Hint("write the whole path, or ./%s for a file of that name", text)
	}
	clean := text
	for strings.HasSuffix(clean, "/**") || strings.HasSuffix(clean, "/**/") {
		clean = clean[:strings.LastIndex(clean, "**")]
	}
	if clean == "**" {
		clean = "."
	}
	if _, err := os.Lstat(base.Abs(clean)); err == nil || !strings.ContainsAny(clean, "*?[{") {
		return Pattern{Path: base.Abs(clean)}, nil
	}
	dir, glob := doublestar.SplitPattern(strings.TrimRight(clean, "/"))
	if !doublestar.ValidatePattern(glob) {
		return Pattern{}, fault.New(fault.Config, "%q is not a valid glob", text).
			Hint(`close each [ and {, or put a \ before it`)
	}
	return Pattern{Path: base.Abs(dir), Glob: glob}, nil
}

// expand lists a glob's matches, and a literal path whether or not it exists.
func expand(patterns []Pattern) ([]string, error) {
	var paths []string
	for _, p := range patterns {
		if p.Glob == "" {
			paths = append(paths, p.Path)
			continue
		}
		matches, err := doublestar.Glob(os.DirFS(p.Path), p.Glob, doublestar.WithNoFollow())
		if err != nil {
			return nil, err
		}
		for _, match := range matches {
			paths = append(paths, filepath.Join(p.Path, match))
		}
	}
	return paths, nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
