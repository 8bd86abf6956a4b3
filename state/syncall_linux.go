package state

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// SyncAll makes everything on dir's file system durable, which for many files
// is far quicker than an fsync of each.
func SyncAll(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(f.Fd())), f.Close())
}
