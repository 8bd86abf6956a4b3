package state

import "golang.org/x/sys/unix"

// SyncAll makes everything on dir's file system durable. The fsync that follows
// the flush empties the drive's own cache.
func SyncAll(dir string) error {
	if err := unix.Sync(); err != nil {
		return err
	}
	return SyncDir(dir)
}
