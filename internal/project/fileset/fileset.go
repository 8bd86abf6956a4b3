// Package fileset reads the files that a project's settings refer to, from a
// commit or from one folder of the host, and from nowhere else. It writes nothing.
package fileset

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"

	"foundry/internal/git"
	"foundry/internal/hostpath"
	"foundry/internal/parse"
	"foundry/state"
)

// maxLoad bounds the files of one mount or one build.
const maxLoad = 256 << 20

// Set is the files below one top. Their names are relative to it, and clean.
type Set interface {
	// Dir is the host folder at the top, or "" for a commit.
	Dir() string
	// Names lists the file of that name, or the files below that folder.
	Names(name string) ([]string, error)
	// ReadEach hands use each file. A symlink's content is its target.
	ReadEach(ctx context.Context, names []string, use UseFunc) error
}

// UseFunc is handed one file of a set.
type UseFunc = func(name string, mode fs.FileMode, content io.Reader) error

// Commit is the files of a commit. It is empty without a Tree.
type Commit struct{ *git.Tree }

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
func Top(set Set) string { return cmp.Or(set.Dir(), hostpath.Workspace) }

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

// File is a regular file, or a symlink with its target as Content.
type File struct {
	Name    string
	Mode    fs.FileMode
	Size    int64
	Content io.Reader
}

// Target returns a symlink's target. In a commit, that can be any text.
func (f File) Target() (string, error) {
	const longestPath = 4096
	if f.Size > longestPath {
		return "", fmt.Errorf("the target of the symlink %s is longer than %d bytes", f.Name, longestPath)
	}
	target, err := io.ReadAll(f.Content)
	return string(target), err
}

// Stream hands use each of the files that Names listed, and holds none in memory.
// It measures them first, so use gets none if they are too large together.
func Stream(ctx context.Context, set Set, names []string, use func(File) error) error {
	if len(names) == 0 {
		return nil
	}
	sizes, room := map[string]int64{}, int64(maxLoad)
	err := set.ReadEach(ctx, names, func(name string, _ fs.FileMode, content io.Reader) (err error) {
		sizes[name], err = io.Copy(io.Discard, io.LimitReader(content, room+1))
		if room -= sizes[name]; room < 0 {
			return fmt.Errorf("the limit of %d MiB is passed at %s", maxLoad>>20, name)
		}
		return err
	})
	if err != nil {
		return err
	}
	return set.ReadEach(ctx, names, func(name string, mode fs.FileMode, content io.Reader) error {
		return use(File{name, mode, sizes[name], io.LimitReader(content, sizes[name])})
	})
}

// ReadFile returns a file of at most parse.MaxBytes, or fs.ErrNotExist.
func ReadFile(ctx context.Context, set Set, name string) (data []byte, err error) {
	if found, err := Has(set, name); err != nil {
		return nil, err
	} else if !found {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	err = set.ReadEach(ctx, []string{name}, func(_ string, mode fs.FileMode, content io.Reader) (err error) {
		if !mode.IsRegular() {
			return fmt.Errorf("%s is a symlink, which foundry doesn't follow", name)
		}
		if data, err = io.ReadAll(io.LimitReader(content, parse.MaxBytes+1)); len(data) > parse.MaxBytes {
			return fmt.Errorf("%s is larger than %d MiB", name, parse.MaxBytes>>20)
		}
		return err
	})
	return data, err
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
