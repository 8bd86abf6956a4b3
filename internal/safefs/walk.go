package safefs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// Entry is a file, folder or symlink that Walk has met. Its methods work only
// during the visit.
type Entry struct {
	Path   string // slash-separated, from the top of the walk
	Info   fs.FileInfo
	Inside *Root // a folder's own content; nil for other entries
	parent *os.Root
}

// Open opens a regular file, even one whose mode forbids its owner to read it.
func (e Entry) Open() (*os.File, error) {
	name := e.Info.Name()
	f, err := openSame(e.parent, name, e.Info)
	if !errors.Is(err, fs.ErrPermission) {
		return f, err
	}
	if e.parent.Chmod(name, e.Info.Mode().Perm()|0o400) != nil {
		return nil, err
	}
	f, err = openSame(e.parent, name, e.Info)
	return f, errors.Join(err, e.parent.Chmod(name, e.Info.Mode().Perm()))
}

// Target reads a symlink.
func (e Entry) Target() (string, error) { return e.parent.Readlink(e.Info.Name()) }

// Walk visits what lies below dir in name order, a folder before its content.
// visit may return fs.SkipDir for a folder. Special files hold no content and
// are passed over, as is whatever vanishes during the walk, and a missing dir.
func Walk(ctx context.Context, dir string, visit func(Entry) error) error {
	info, err := os.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return fmt.Errorf("%s %w", dir, ErrUnsafe)
	}
	return In(filepath.Dir(dir), func(parent *Root) error {
		return enter(parent.dir, info, func(inside *os.Root) error { return walk(ctx, inside, "", visit) })
	})
}

func walk(ctx context.Context, dir *os.Root, prefix string, visit func(Entry) error) error {
	f, err := dir.Open(".")
	if err != nil {
		return err
	}
	names, err := f.Readdirnames(-1)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		info, err := dir.Lstat(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if err := step(ctx, Entry{Path: path.Join(prefix, name), Info: info, parent: dir}, visit); err != nil {
			return err
		}
	}
	return nil
}

func step(ctx context.Context, entry Entry, visit func(Entry) error) error {
	var err error
	switch entry.Info.Mode().Type() {
	case fs.ModeDir:
		err = enter(entry.parent, entry.Info, func(inside *os.Root) error {
			entry.Inside = &Root{inside}
			if err := visit(entry); errors.Is(err, fs.SkipDir) {
				return nil
			} else if err != nil {
				return err
			}
			return walk(ctx, inside, entry.Path, visit)
		})
	case 0, fs.ModeSymlink:
		if err = visit(entry); err != nil {
			err = fmt.Errorf("%s: %w", entry.Path, err)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		if _, gone := entry.parent.Lstat(entry.Info.Name()); errors.Is(gone, fs.ErrNotExist) {
			return nil
		}
	}
	return err
}

// enter opens a folder, lending its owner the right to list it if need be.
func enter(parent *os.Root, info fs.FileInfo, use func(*os.Root) error) (err error) {
	name, mode := info.Name(), info.Mode().Perm()
	if mode&0o500 != 0o500 {
		if err := parent.Chmod(name, mode|0o500); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, parent.Chmod(name, mode)) }()
	}
	inside, err := openSameFolder(parent, name, info)
	if err != nil {
		return err
	}
	return errors.Join(use(inside), inside.Close())
}
