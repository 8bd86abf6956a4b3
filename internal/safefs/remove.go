package safefs

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// RemoveAll removes path, however deep it is, unreadable and read-only folders included. A missing one is no error.
func RemoveAll(path string) error {
	parent, name := Split(filepath.Clean(path))
	if err := parent.RemoveAll(name); err != nil {
		return fmt.Errorf("in %s: %w", parent, err)
	}
	return nil
}

// RemoveAll removes name and what lies below it. A missing one is no error.
func (r *Root) RemoveAll(name string) error {
	if filepath.Clean(name) == "." {
		return &fs.PathError{Op: "remove", Path: name, Err: fs.ErrInvalid}
	}
	return IgnoreMissing(r.names.inOpenParent(name, func(parent int, base string) error {
		// Removal mostly waits for the disk, so several branches at once are several times quicker.
		const workers = 16
		return (&remover{slots: make(chan struct{}, workers)}).remove(parent, base)
	}))
}

// remover keeps one folder open for each level that it is in. So that no depth
// can exhaust the descriptors, it moves a deep folder to the top, and goes on from there.
type remover struct {
	slots chan struct{}
	top   int

	mu    sync.Mutex
	moved []string
}

const deepestRemoved = 24

func (r *remover) remove(parent int, base string) error {
	return removeAt(parent, base, func(top *os.File) error {
		r.top = int(top.Fd())
		err := r.empty(top, 0)
		for err == nil && len(r.moved) > 0 {
			moved := r.moved
			r.moved = nil
			err = r.removeEach(r.top, moved, 0)
		}
		return err
	})
}

func (r *remover) empty(folder *os.File, depth int) error {
	names, err := folder.Readdirnames(-1)
	if IgnoreMissing(err) != nil {
		return err
	}
	return r.removeEach(int(folder.Fd()), names, depth)
}

// removeEach goes on after a failure, so that as little as possible stays, and returns the first.
func (r *remover) removeEach(parent int, names []string, depth int) (err error) {
	var branches errgroup.Group
	for _, name := range names {
		if unix.Unlinkat(parent, name, 0) == nil {
			continue
		}
		branch := func() error {
			return removeAt(parent, name, func(folder *os.File) error {
				if depth == deepestRemoved {
					return r.moveUp(parent, name)
				}
				return r.empty(folder, depth+1)
			})
		}
		select {
		case r.slots <- struct{}{}:
			branches.Go(func() error {
				defer func() { <-r.slots }()
				return branch()
			})
		default:
			err = cmp.Or(err, branch())
		}
	}
	return cmp.Or(err, branches.Wait())
}

func (r *remover) moveUp(parent int, base string) error {
	name := "removed-" + rand.Text()
	if err := unix.Renameat(parent, base, r.top, name); err != nil {
		return removeFailure(base, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.moved = append(r.moved, name)
	return nil
}

// removeAt removes an entry of any kind. A folder is first opened up to its owner, and handed to empty.
func removeAt(parent int, base string, empty func(*os.File) error) error {
	var stat unix.Stat_t
	if err := unix.Fstatat(parent, base, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return removeFailure(base, err)
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return removeFailure(base, unix.Unlinkat(parent, base, 0))
	}
	// An empty folder goes even if it is another user's, as a mount point that Docker made is.
	if unix.Unlinkat(parent, base, unix.AT_REMOVEDIR) == nil {
		return nil
	}
	if stat.Mode&0o700 != 0o700 {
		if err := chmodAt(parent, base, 0o700); err != nil {
			return removeFailure(base, err)
		}
	}
	fd, err := unix.Openat(parent, base, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return removeFailure(base, err)
	}
	folder := os.NewFile(uintptr(fd), base)
	err = empty(folder)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = &fs.PathError{Op: failed.Op, Path: base + "/" + failed.Path, Err: failed.Err}
	}
	if unclosed := folder.Close(); err != nil || unclosed != nil {
		return errors.Join(err, unclosed)
	}
	return removeFailure(base, unix.Unlinkat(parent, base, unix.AT_REMOVEDIR))
}

func removeFailure(base string, err error) error {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return &fs.PathError{Op: "remove", Path: base, Err: err}
}
