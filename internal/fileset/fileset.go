// Package fileset reads the files that a project's settings refer to, from a
// commit or from one folder of the host, and from nowhere else. It is not an API.
package fileset

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"

	"foundry/internal/hostpath"
	"foundry/internal/parse"
	"foundry/state"
	"foundry/worktree"
)

// largestLoad bounds what one mount or one build holds in memory.
const largestLoad = 256 << 20

// Set is the files below one top. Their names are relative to it, and clean.
type Set interface {
	// Dir is the host folder at the top, or "" for a commit.
	Dir() string
	// Names lists the file of that name, or the files below that folder.
	Names(name string) ([]string, error)
	// ReadEach hands use each file. A symlink's content is its target.
	ReadEach(ctx context.Context, names []string, use func(name string, mode fs.FileMode, content io.Reader) error) error
}

// Commit is the files of a commit. It is empty without a Tree.
type Commit struct{ *worktree.Tree }

// Dir is "".
func (Commit) Dir() string { return "" }

// Names lists the file of that name, or the files below that folder.
func (c Commit) Names(name string) ([]string, error) {
	if c.Tree == nil {
		return nil, nil
	}
	return c.Tree.Names(name), nil
}

// Top is the absolute path by which settings may refer to the set's top.
func Top(set Set) string {
	if set.Dir() == "" {
		return hostpath.Workspace
	}
	return set.Dir()
}

// Resolve returns the name that spelling has in the set, seen from its folder
// dir. It reports false for a path that leaves the set.
func Resolve(set Set, dir, spelling string) (name string, inside bool) {
	if !path.IsAbs(spelling) {
		name = path.Join(dir, spelling)
		return name, filepath.IsLocal(name)
	}
	if !state.Within(path.Clean(spelling), Top(set)) {
		return "", false
	}
	name, err := filepath.Rel(Top(set), spelling)
	return name, err == nil
}

// File is a regular file, or a symlink with its target as Data.
type File struct {
	Name string
	Mode fs.FileMode
	Data []byte
}

// Load reads files that Names listed.
func Load(ctx context.Context, set Set, names []string) ([]File, error) {
	return load(ctx, set, names, largestLoad)
}

func load(ctx context.Context, set Set, names []string, limit int64) (files []File, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	room := limit
	err = set.ReadEach(ctx, names, func(name string, mode fs.FileMode, content io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(content, room+1))
		if room -= int64(len(data)); room < 0 {
			return fmt.Errorf("the limit of %d MiB is passed at %s", limit>>20, name)
		}
		files = append(files, File{name, mode, data})
		return err
	})
	return files, err
}

// ReadFile returns a file of at most parse.MaxBytes, or fs.ErrNotExist.
func ReadFile(ctx context.Context, set Set, name string) ([]byte, error) {
	if found, err := Has(set, name); err != nil {
		return nil, err
	} else if !found {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	files, err := load(ctx, set, []string{name}, parse.MaxBytes)
	if err != nil {
		return nil, err
	}
	if !files[0].Mode.IsRegular() {
		return nil, fmt.Errorf("%s is a symlink, which foundry doesn't follow", name)
	}
	return files[0].Data, nil
}

// ReadText is ReadFile through parse.Text.
func ReadText(ctx context.Context, set Set, name string) ([]byte, error) {
	data, err := ReadFile(ctx, set, name)
	if err != nil {
		return nil, err
	}
	text, err := parse.Text(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return text, nil
}
