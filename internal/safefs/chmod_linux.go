package safefs

import (
	"errors"
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"
)

// chmodAt changes a file or folder, and never what a symlink leads to. Before
// Linux 6.6 no single call does that, so it goes by a descriptor that pins the entry.
func chmodAt(parent int, base string, mode fs.FileMode) error {
	fd, err := unix.Openat(parent, base, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	var stat unix.Stat_t
	if err = unix.Fstat(fd, &stat); err == nil && stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		err = ErrUnsafe
	}
	if err == nil {
		err = unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), modeBits(mode))
	}
	return errors.Join(err, unix.Close(fd))
}
