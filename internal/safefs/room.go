package safefs

import (
	"archive/tar"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// ErrNoRoom is in the error for an archive that holds more than its Room.
var ErrNoRoom = errors.New("the archive is too large")

// Room bounds what an archive from a sandbox may unpack to. A small one can stand for any amount.
type Room struct {
	dir         string
	limit, used int64
	// reserve is how much of the disk stays free.
	reserve int64
}

// NewRoom allows limit bytes on the disk of dir, and leaves that 1 GiB, or half of what it has free.
func NewRoom(dir string, limit int64) (*Room, error) {
	free, err := freeSpace(dir)
	return &Room{dir: dir, limit: limit, reserve: min(free/2, 1<<30)}, err
}

// take is called before a member is written. A nil Room has no bounds.
func (r *Room) take(member *tar.Header) error {
	if r == nil {
		return nil
	}
	// Even an empty member takes a block. Its name weighs more, since that may be kept in memory.
	const block, nameWeight = 4 << 10, 64
	r.used += block + nameWeight*int64(len(member.Name))
	if member.Size > r.limit-r.used {
		return fmt.Errorf("%w: it holds more than the limit of %d MiB", ErrNoRoom, r.limit>>20)
	}
	r.used += member.Size
	free, err := freeSpace(r.dir)
	if err == nil && member.Size > free-r.reserve {
		err = fmt.Errorf("%w: it would fill the disk of %s", ErrNoRoom, r.dir)
	}
	return err
}

func freeSpace(dir string) (int64, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return 0, fmt.Errorf("measure the disk of %s: %w", dir, err)
	}
	if disk.Blocks == 0 {
		return 1 << 62, nil // Some file systems don't say.
	}
	return int64(min(disk.Bavail*uint64(disk.Bsize), 1<<62)), nil
}
