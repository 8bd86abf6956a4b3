package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"foundry/internal/fault"
	"foundry/internal/timing"
)

const (
	lockPoll = 5 * time.Millisecond
	// A wait shorter than this isn't worth a message.
	quietWait = 500 * time.Millisecond
)

// Lock is a held file lock. The kernel releases it when its process dies, so
// none is ever stale.
type Lock struct{ file *flock.Flock }

// Unlock releases the lock. The last holder removes its file.
func (l *Lock) Unlock() error {
	if l.file.Locked() {
		err := os.Remove(l.file.Path())
		return errors.Join(fault.OnlyIf(!errors.Is(err, fs.ErrNotExist), err), l.file.Unlock())
	}
	if err := l.file.Unlock(); err != nil {
		return err
	}
	last, ok, err := TryAcquire(l.file.Path())
	if !ok {
		return err
	}
	return last.Unlock()
}

// Acquire takes the lock at path. If that takes a while it calls waiting,
// which may be nil, once.
func Acquire(ctx context.Context, path string, waiting func()) (*Lock, error) {
	return acquire(ctx, path, waiting, (*flock.Flock).TryLock)
}

// WithLock runs use while it holds the lock that Acquire takes.
func WithLock(ctx context.Context, path string, waiting func(), use func() error) error {
	lock, err := Acquire(ctx, path, waiting)
	if err != nil {
		return err
	}
	return errors.Join(use(), lock.Unlock())
}

// AcquireShared is Acquire for holders that only exclude exclusive ones.
func AcquireShared(ctx context.Context, path string, waiting func()) (*Lock, error) {
	return acquire(ctx, path, waiting, (*flock.Flock).TryRLock)
}

// TryAcquire takes the lock at path if nobody holds it.
func TryAcquire(path string) (lock *Lock, ok bool, err error) {
	return try(path, (*flock.Flock).TryLock)
}

func acquire(ctx context.Context, path string, waiting func(), take func(*flock.Flock) (bool, error)) (*Lock, error) {
	began := time.Now()
	for {
		lock, ok, err := try(path, take)
		if ok || err != nil {
			return lock, err
		}
		if waiting != nil && time.Since(began) > quietWait {
			waiting()
			waiting = nil
		}
		if err := timing.Sleep(ctx, lockPoll); err != nil {
			return nil, err
		}
	}
}

func try(path string, take func(*flock.Flock) (bool, error)) (*Lock, bool, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, false, err
	}
	for {
		file := flock.New(path)
		ok, err := take(file)
		if err != nil {
			return nil, false, fmt.Errorf("lock %s: %w", path, err)
		}
		if !ok {
			return nil, false, nil
		}
		// The holder before may have removed the file between the open and the lock.
		held, err := file.Stat()
		if named, gone := os.Stat(path); err == nil && gone == nil && os.SameFile(held, named) {
			return &Lock{file}, true, nil
		}
		if err := errors.Join(err, file.Unlock()); err != nil {
			return nil, false, err
		}
	}
}
