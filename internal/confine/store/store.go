// Package store keeps what lasts between the confined commands of one repository: the agents' home, and the caches.
// It knows where those lie and who is using them, and nothing of what they hold.
package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"foundry/state"
)

// Store is one repository's, and is in use until it is closed.
type Store struct {
	// Home and Cache are the folders that a command may write. It can't replace them.
	Home, Cache string

	foundry state.Home
	key     string
	using   *state.Lock
}

const cachesFolder = "cache/run/repos"

func cacheLock(home state.Home, key string) string { return home.Lock("run-cache", key) }

// Open makes the folders of the repository with that key, and keeps prune from its caches.
func Open(ctx context.Context, home state.Home, key string) (*Store, error) {
	using, err := state.AcquireShared(ctx, cacheLock(home, key), nil)
	if err != nil {
		return nil, err
	}
	s := &Store{home.Path("run", "homes", key, "home"), home.Path(cachesFolder, key, "files"), home, key, using}
	if err := errors.Join(makeOwn(s.Home), makeOwn(s.Cache), s.touch()); err != nil {
		return nil, errors.Join(err, using.Unlock())
	}
	return s, nil
}

// makeOwn also undoes a command's change to the folder's mode.
func makeOwn(dir string) error {
	const mode fs.FileMode = 0o700
	if info, err := os.Stat(dir); err == nil && info.Mode().Perm() != mode {
		return os.Chmod(dir, mode)
	}
	return os.MkdirAll(dir, mode)
}

// touch notes the time of use on a folder that is out of the command's reach.
func (s *Store) touch() error { return os.Chtimes(filepath.Dir(s.Cache), time.Time{}, time.Now()) }

// Close ends the use.
func (s *Store) Close() error { return errors.Join(s.touch(), s.using.Unlock()) }

// Record is the path of a file about the home, which no command can read or write.
func (s *Store) Record(name string) string { return filepath.Join(filepath.Dir(s.Home), name) }

// Exclusively runs change while no other foundry changes the home or its records. Commands go on meanwhile.
func (s *Store) Exclusively(ctx context.Context, change func() error) error {
	return state.WithLock(ctx, s.foundry.Lock("run-home", s.key), nil, change)
}
