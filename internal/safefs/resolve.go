package safefs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// resolver finds the folder that holds a name. An os.Root would follow a symlink that stays inside, such as
// notes.txt -> .git, so the resolver opens the parents one by one, and the caller acts in the last.
type resolver struct {
	top *os.Root
	// With keep, these are the open parents of the last name, outermost first.
	keep    bool
	parents []openFolder
}

type openFolder struct {
	base string
	dir  *os.Root
}

// closeParents closes the kept parents, other than the first n.
func (r *resolver) closeParents(n int) (err error) {
	if !r.keep {
		return nil
	}
	for _, parent := range r.parents[n:] {
		err = errors.Join(err, parent.dir.Close())
	}
	r.parents = r.parents[:n]
	return err
}

// inParent runs use in the folder that holds name. With create it makes the missing parents.
func (r *resolver) inParent(name string, create bool, use func(parent *os.Root, base string) error) (err error) {
	if !filepath.IsLocal(name) {
		return fmt.Errorf("%q leads outside %s", name, r.top.Name())
	}
	parts := strings.Split(path.Clean(name), "/")
	parts, base := parts[:len(parts)-1], parts[len(parts)-1]
	parent, kept := r.top, 0
	for kept < min(len(parts), len(r.parents)) && r.parents[kept].base == parts[kept] {
		parent, kept = r.parents[kept].dir, kept+1
	}
	if err := r.closeParents(kept); err != nil {
		return err
	}
	release := func() error {
		if r.keep || parent == r.top {
			return nil
		}
		return parent.Close()
	}
	defer func() {
		if unclosed := release(); unclosed != nil {
			err = errors.Join(err, unclosed)
		}
	}()
	for i := kept; i < len(parts); i++ {
		inside, err := descend(parent, parts[i], create)
		if err != nil {
			return withName(path.Join(parts[:i+1]...), err)
		}
		if r.keep {
			r.parents = append(r.parents, openFolder{parts[i], inside})
		}
		if err, parent = release(), inside; err != nil {
			return err
		}
	}
	return withName(name, use(parent, base))
}

var errNotFolder = errors.New("is a file, not a folder")

// withName gives an error the whole name, where the call knew only its last part.
func withName(name string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		if _, below, deeper := strings.Cut(failed.Path, "/"); deeper && failed.Op == "remove" {
			name += "/" + below
		}
		failed.Path = name
	} else if slices.Contains([]error{ErrUnsafe, ErrChanged, errNotFolder}, err) {
		return fmt.Errorf("%s %w", name, err)
	}
	return err
}

// folderInfo describes the folder base. With create it makes a missing one.
func folderInfo(parent *os.Root, base string, create bool) (fs.FileInfo, error) {
	info, err := parent.Lstat(base)
	if create && errors.Is(err, fs.ErrNotExist) {
		if err = parent.Mkdir(base, 0o755); err == nil || errors.Is(err, fs.ErrExist) {
			info, err = parent.Lstat(base)
		}
	}
	switch {
	case err != nil || info.IsDir():
		return info, err
	case !info.Mode().IsRegular():
		return nil, ErrUnsafe
	case create:
		return nil, errNotFolder
	}
	return nil, &fs.PathError{Op: "open", Path: base, Err: fs.ErrNotExist}
}

func descend(parent *os.Root, base string, create bool) (*os.Root, error) {
	info, err := folderInfo(parent, base, create)
	if err != nil {
		return nil, err
	}
	return openSameFolder(parent, base, info)
}

func openSameFolder(parent *os.Root, base string, seen fs.FileInfo) (*os.Root, error) {
	// Only a parent is opened with O_DIRECTORY. Without that, a FIFO swapped in after Lstat would hang the open.
	inside, err := parent.OpenRoot(base + "/.")
	if errors.Is(err, syscall.ENOTDIR) {
		err = withName(base, ErrChanged)
	}
	if err != nil {
		return nil, err
	}
	opened, err := inside.Stat(".")
	if err == nil && !os.SameFile(seen, opened) {
		err = ErrChanged
	}
	if err != nil {
		return nil, errors.Join(withName(base, err), inside.Close())
	}
	return inside, nil
}

func openSame(parent *os.Root, base string, seen fs.FileInfo) (*os.File, error) {
	if !seen.Mode().IsRegular() {
		return nil, ErrUnsafe
	}
	// Without O_NONBLOCK, a FIFO swapped in after Lstat would hang the open.
	f, err := parent.OpenFile(base, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	opened, err := f.Stat()
	if err == nil && (!os.SameFile(seen, opened) || !opened.Mode().IsRegular()) {
		err = withName(base, ErrChanged)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// inOpenParent is inParent for a system call, which takes a descriptor.
func (r *resolver) inOpenParent(name string, use func(parent int, base string) error) error {
	return r.inParent(name, false, func(parent *os.Root, base string) error {
		f, err := parent.Open(".")
		if err != nil {
			return err
		}
		err = use(int(f.Fd()), base)
		if unclosed := f.Close(); unclosed != nil {
			return errors.Join(err, unclosed)
		}
		return err
	})
}
