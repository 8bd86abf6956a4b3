package state

import (
	"errors"
	"io/fs"
	"os"

	"foundry/internal/fault"
)

// IsHeld reports whether somebody holds the lock at path. Two who ask at the same moment may see each other.
func IsHeld(path string) (bool, error) {
	if _, err := os.Stat(path); err != nil {
		return false, fault.OnlyIf(!errors.Is(err, fs.ErrNotExist), err)
	}
	lock, free, err := TryAcquire(path)
	if !free {
		return err == nil, err
	}
	return false, lock.Unlock()
}
