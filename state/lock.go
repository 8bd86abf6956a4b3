package state

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	lockPoll = 5 * time.Millisecond
	// A wait shorter than this isn't worth a message.
	lockPatience = 500 * time.Millisecond
)

// Lock is a held file lock. The kernel releases it when its process dies, so
// none is ever stale. Lock files are never removed: a waiter could hold the
// removed one while a newcomer holds its successor.
type Lock struct{ file *flock.Flock }

// Unlock releases the lock.
func (l *Lock) Unlock() error { return l.file.Unlock() }

// Acquire takes the lock at path. If that takes a while it calls waiting,
// which may be nil, once.
func Acquire(ctx context.Context, path string, waiting func()) (*Lock, error) {
	return acquire(ctx, path, waiting, (*flock.Flock).TryLock)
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
		if waiting != nil && time.Since(began) > lockPatience {
			waiting()
			waiting = nil
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(lockPoll):
		}
	}
}

func try(path string, take func(*flock.Flock) (bool, error)) (*Lock, bool, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, false, err
	}
	file := flock.New(path)
	ok, err := take(file)
	if err != nil {
		return nil, false, fmt.Errorf("lock %s: %w", path, err)
	}
	if !ok {
		return nil, false, nil
	}
	return &Lock{file}, true, nil
}
