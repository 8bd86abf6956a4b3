package safefs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// MaxDepth is how many folders deep a walk goes.
const MaxDepth = 1000

// ErrTooDeep marks a folder past MaxDepth.
var ErrTooDeep = fmt.Errorf("is more than %d folders deep, which is the limit", MaxDepth)

// ErrNoPermission marks a file or folder whose mode forbids reading it.
var ErrNoPermission = errors.New("has a mode that forbids reading it")

// Entry is a file, folder or symlink that a walk has met. Its methods work only during the visit.
type Entry struct {
	Path   string // slash-separated, from the top of the walk
	Info   fs.FileInfo
	Inside *Root // a folder's own content; nil for other entries, and if it is unreadable
	// Unreadable is ErrNoPermission, ErrTooDeep or ErrChanged for a folder that the walk can't enter.
	// The walk fails with it, unless the visit returns fs.SkipDir.
	Unreadable error

	parent *os.Root
	unlock bool
}

// Open opens a regular file.
func (e Entry) Open() (*os.File, error) {
	f, err := openSame(e.parent, e.Info.Name(), e.Info)
	if !errors.Is(err, fs.ErrPermission) {
		return f, err
	}
	err = e.unlocked(0o400, func() (err error) {
		f, err = openSame(e.parent, e.Info.Name(), e.Info)
		return err
	})
	if err != nil && f != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, err
}

// unlocked gives the owner the rights in bits while use runs, if the walk may.
func (e Entry) unlocked(bits fs.FileMode, use func() error) error {
	if !e.unlock {
		return ErrNoPermission
	}
	parent := rootOf(e.parent)
	if err := parent.Chmod(e.Info.Name(), e.Info.Mode()|bits); err != nil {
		return fmt.Errorf("%w: %w", ErrNoPermission, err)
	}
	return errors.Join(use(), parent.Chmod(e.Info.Name(), e.Info.Mode()))
}

// Target reads a symlink.
func (e Entry) Target() (string, error) { return e.parent.Readlink(e.Info.Name()) }

// Walk visits what lies below dir in name order, a folder before its content, and
// changes nothing. visit may return fs.SkipDir for a folder. Special files hold no
// content and are passed over, as is whatever vanishes during the walk, and a missing dir.
func Walk(ctx context.Context, dir string, visit func(Entry) error) error {
	return walker{visit: visit}.start(ctx, dir)
}

// WalkReadable is Walk, but passes over the content of folders that it can't enter.
func WalkReadable(ctx context.Context, dir string, visit func(Entry) error) error {
	err := Walk(ctx, dir, func(entry Entry) error {
		if err := visit(entry); err != nil || entry.Unreadable == nil {
			return err
		}
		return fs.SkipDir
	})
	if errors.Is(err, ErrNoPermission) {
		return nil // dir itself
	}
	return err
}

// WalkUnlocking is Walk for a folder that nothing else writes meanwhile. It reads
// files and folders without read permission too, by changing their mode and changing it back.
func WalkUnlocking(ctx context.Context, dir string, visit func(Entry) error) error {
	return walker{visit: visit, unlock: true}.start(ctx, dir)
}

// Except keeps from visit the entries that skip picks, and the content of such a folder. A nil skip picks none.
func Except(skip func(Entry) bool, visit func(Entry) error) func(Entry) error {
	return func(entry Entry) error {
		switch {
		case skip == nil || !skip(entry):
			return visit(entry)
		case entry.Info.IsDir():
			return fs.SkipDir
		}
		return nil
	}
}

type walker struct {
	visit  func(Entry) error
	unlock bool
}

func (w walker) start(ctx context.Context, dir string) error {
	info, err := os.Lstat(dir)
	if err != nil {
		return IgnoreMissing(err)
	}
	if !info.IsDir() {
		return fmt.Errorf("%s %w", dir, ErrUnsafe)
	}
	return In(filepath.Dir(dir), func(parent *Root) error {
		return enter(Entry{Info: info, parent: parent.names.top, unlock: w.unlock}, func(top Entry) error {
			if top.Unreadable != nil {
				return fmt.Errorf("%s %w", dir, top.Unreadable)
			}
			return w.walk(ctx, top.Inside.names.top, "", 1)
		})
	})
}

func (w walker) walk(ctx context.Context, dir *os.Root, prefix string, depth int) error {
	f, err := dir.Open(".")
	if err != nil {
		return err
	}
	names, err := f.Readdirnames(-1)
	// The folder may have been removed since it was opened.
	if err := errors.Join(IgnoreMissing(err), f.Close()); err != nil {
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
		entry := Entry{Path: prefix + name, Info: info, parent: dir, unlock: w.unlock}
		if err := w.step(ctx, entry, depth); err != nil {
			return err
		}
	}
	return nil
}

func (w walker) step(ctx context.Context, entry Entry, depth int) error {
	var err error
	switch kind := entry.Info.Mode().Type(); {
	case kind == fs.ModeDir && depth > MaxDepth:
		entry.Unreadable = ErrTooDeep
		err = w.folder(ctx, entry, depth)
	case kind == fs.ModeDir:
		err = enter(entry, func(entered Entry) error { return w.folder(ctx, entered, depth) })
	case kind == 0, kind == fs.ModeSymlink:
		if err = w.visit(entry); err != nil {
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

func (w walker) folder(ctx context.Context, entry Entry, depth int) error {
	switch err := w.visit(entry); {
	case errors.Is(err, fs.SkipDir):
		return nil
	case err != nil:
		return err
	case entry.Unreadable != nil:
		return fmt.Errorf("the folder %s %w", Abridge(entry.Path), entry.Unreadable)
	}
	return w.walk(ctx, entry.Inside.names.top, entry.Path+"/", depth+1)
}

// enter hands use the folder with either Inside or Unreadable set.
func enter(entry Entry, use func(Entry) error) error {
	entered := false
	open := func() error {
		inside, err := openSameFolder(entry.parent, entry.Info.Name(), entry.Info)
		if err != nil {
			return err
		}
		entered, entry.Inside = true, rootOf(inside)
		return errors.Join(use(entry), entry.Inside.Close())
	}
	err := open()
	if !entered && errors.Is(err, fs.ErrPermission) {
		err = entry.unlocked(0o500, open)
	}
	for _, reason := range []error{ErrNoPermission, ErrChanged} {
		if !entered && errors.Is(err, reason) {
			entry.Unreadable = reason
			return use(entry)
		}
	}
	return err
}
