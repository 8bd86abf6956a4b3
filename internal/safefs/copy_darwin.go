package safefs

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// cloneFile copies a regular file, as a clone on APFS.
func cloneFile(ctx context.Context, from, to place, mode uint32) error {
	err := unix.Clonefileat(from.parent, from.base, to.parent, to.base, unix.CLONE_NOFOLLOW)
	if !errors.Is(err, unix.ENOTSUP) && !errors.Is(err, unix.EXDEV) {
		return err
	}
	return copyFile(from, to, mode, func(target, source *os.File, _ fs.FileInfo) error {
		return CopyContent(ctx, target, source)
	})
}
