package safefs

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// Copy copies the file, symlink or folder name to newName in to, which must be free. Files share their blocks where
// the file system can do that safely, and are never hard links. Times and permission bits are kept, except that the
// owner may write every folder. Special files are left out.
func (r *Root) Copy(ctx context.Context, name string, to *Root, newName string) error {
	c := copier{slots: make(chan struct{}, 2*runtime.GOMAXPROCS(0))}
	return r.between("copy", name, to, newName, func(from int, base string, into int, newBase string) error {
		stat, err := statAt(from, base)
		if err != nil {
			return err
		}
		return c.copy(ctx, place{from, base}, place{into, newBase}, stat, 0)
	})
}

// place is a name in an open folder.
type place struct {
	parent int
	base   string
}

func (p place) open(flags int, mode uint32) (*os.File, error) {
	fd, err := unix.Openat(p.parent, p.base, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, mode)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), p.base), nil
}

func statAt(parent int, base string) (stat unix.Stat_t, err error) {
	err = unix.Fstatat(parent, base, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

// copier copies several folders at once. The files of one folder would only wait for each other.
type copier struct{ slots chan struct{} }

func (c copier) copy(ctx context.Context, from, to place, stat unix.Stat_t, depth int) (err error) {
	mode := uint32(stat.Mode) & 0o777 //nolint:unconvert // It is narrower on macOS.
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		err = c.copyFolder(ctx, from, to, mode|0o700, depth+1)
	case unix.S_IFREG:
		err = cloneFile(ctx, from, to, mode)
	case unix.S_IFLNK:
		err = copySymlink(from, to)
	default:
		return nil
	}
	if err == nil {
		err = unix.UtimesNanoAt(to.parent, to.base, []unix.Timespec{stat.Atim, stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
	}
	if _, named := errors.AsType[*fs.PathError](err); err == nil || named {
		return err
	}
	return &fs.PathError{Op: "at", Path: from.base, Err: err}
}

func (c copier) copyFolder(ctx context.Context, from, to place, mode uint32, depth int) (err error) {
	if depth > MaxDepth {
		return ErrTooDeep
	}
	if err := unix.Mkdirat(to.parent, to.base, 0o700); err != nil {
		return err
	}
	source, err := from.open(unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	target, err := to.open(unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return errors.Join(err, source.Close())
	}
	names, err := source.Readdirnames(-1)
	if err == nil {
		err = c.copyEach(ctx, int(source.Fd()), int(target.Fd()), names, depth)
	}
	return cmp.Or(err, errors.Join(target.Chmod(fs.FileMode(mode)), source.Close(), target.Close()))
}

func (c copier) copyEach(ctx context.Context, source, target int, names []string, depth int) (err error) {
	var branches errgroup.Group
	for _, name := range names {
		var stat unix.Stat_t
		if err = cmp.Or(err, context.Cause(ctx)); err == nil {
			stat, err = statAt(source, name)
		}
		if err != nil {
			break
		}
		branch := func() error { return c.copy(ctx, place{source, name}, place{target, name}, stat, depth) }
		if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			err = branch()
			continue
		}
		select {
		case c.slots <- struct{}{}:
			branches.Go(func() error {
				defer func() { <-c.slots }()
				return branch()
			})
		default:
			err = branch()
		}
	}
	return cmp.Or(err, branches.Wait())
}

func copySymlink(from, to place) error {
	var target [unix.PathMax]byte
	length, err := unix.Readlinkat(from.parent, from.base, target[:])
	if err != nil {
		return err
	}
	return unix.Symlinkat(string(target[:length]), to.parent, to.base)
}

// copyFile has fill copy the content of a regular file into a new one.
func copyFile(from, to place, mode uint32, fill func(target, source *os.File, info fs.FileInfo) error) error {
	// Without O_NONBLOCK, a FIFO that was swapped in would hang the open.
	source, err := from.open(unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	var target *os.File
	info, err := source.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = ErrChanged
	}
	if err == nil {
		target, err = to.open(unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	}
	if err != nil {
		return errors.Join(err, source.Close())
	}
	return errors.Join(fill(target, source, info), target.Chmod(fs.FileMode(mode)), source.Close(), target.Close())
}
