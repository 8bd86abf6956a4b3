package fileops

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func syncDisk(_ context.Context, dirs []string) (None, error) {
	for _, dir := range dirs {
		folder, err := os.Open(dir)
		if err == nil {
			err = errors.Join(unix.Syncfs(int(folder.Fd())), folder.Close())
		}
		if err != nil {
			return None{}, err
		}
	}
	return None{}, nil
}
