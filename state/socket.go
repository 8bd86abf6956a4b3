package state

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// maxSocketPath is below the limit of both Linux and macOS.
const maxSocketPath = 100

// WithSocketPath calls use with a path to a unix socket that is short
// enough. The socket itself is always in dir, whatever the environment.
func WithSocketPath(dir, name string, use func(path string) error) error {
	if path := filepath.Join(dir, name); len(path) <= maxSocketPath {
		return use(path)
	}
	if runtime.GOOS == "linux" {
		folder, err := os.Open(dir)
		if err != nil {
			return err
		}
		return errors.Join(use(fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), name)), folder.Close())
	}
	short, err := os.MkdirTemp("/tmp", "foundry")
	if err != nil {
		return err
	}
	link := filepath.Join(short, "d")
	if err = os.Symlink(dir, link); err == nil {
		err = use(filepath.Join(link, name))
	}
	return errors.Join(err, os.RemoveAll(short))
}
