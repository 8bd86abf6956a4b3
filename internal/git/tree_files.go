package git

import (
	"context"
	"io"
	"io/fs"
	"slices"
	"strings"
)

// Names lists the commit's file of that name, or all its files below that
// folder, in order. "." is the top. Submodules are left out.
func (t *Tree) Names(name string) []string {
	var names []string
	folder := name + "/"
	for candidate, entry := range t.Entries {
		if entry.Mode != ModeGitlink && (name == "." || candidate == name || strings.HasPrefix(candidate, folder)) {
			names = append(names, candidate)
		}
	}
	slices.Sort(names)
	return names
}

// ReadEach hands use each of the files that Names listed. A symlink's content is its target.
func (t *Tree) ReadEach(ctx context.Context, names []string, use func(name string, mode fs.FileMode, content io.Reader) error) error {
	return t.ReadBlobs(ctx, names, func(name string, content io.Reader) error {
		switch t.Entries[name].Mode {
		case ModeSymlink:
			return use(name, fs.ModeSymlink|fs.ModePerm, content)
		case modeExecutable:
			return use(name, 0o755, content)
		}
		return use(name, 0o644, content)
	})
}
