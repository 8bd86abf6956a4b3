package safefs

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// chmodAt changes a file or folder, and never what a symlink leads to.
func chmodAt(parent int, base string, mode fs.FileMode) error {
	return unix.Fchmodat(parent, base, modeBits(mode), unix.AT_SYMLINK_NOFOLLOW)
}
