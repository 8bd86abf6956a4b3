package safefs

import (
	"context"
	"io"
	"io/fs"
	"os"
)

// cloneFile copies a regular file. Go does so with copy_file_range, which makes a reflink on Btrfs, XFS and ZFS.
func cloneFile(ctx context.Context, from, to place, mode uint32) error {
	// Most files of a package are small, and looking for their holes would cost more than the holes do.
	const small = 1 << 20
	return copyFile(from, to, mode, func(target, source *os.File, info fs.FileInfo) error {
		if info.Size() > small {
			return CopyContent(ctx, target, source)
		}
		_, err := io.CopyN(target, source, info.Size())
		return err
	})
}
