package safefs

import (
	"context"
	"io/fs"
	"syscall"
)

// DiskSize is the room that a file or folder takes, without its content if it is a folder.
func DiskSize(info fs.FileInfo) int64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Blocks * 512
	}
	return info.Size()
}

// DiskUse adds up the room that is taken below dir. Blocks that files share count for each.
func DiskUse(ctx context.Context, dir string) (size int64, err error) {
	err = WalkReadable(ctx, dir, func(entry Entry) error {
		size += DiskSize(entry.Info)
		return nil
	})
	return size, err
}
