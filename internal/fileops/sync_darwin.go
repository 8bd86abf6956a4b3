package fileops

import (
	"context"

	"golang.org/x/sys/unix"
)

func syncDisk(context.Context, []string) (None, error) { return None{}, unix.Sync() }
