package store

import (
	"errors"
	"os"
	"strings"
	"time"

	"foundry/internal/safefs"
	"foundry/state"
)

// removedPrefix marks a cache that is being removed. Tools would take half of one for whole.
const removedPrefix = ".removed-"

// Cache is all the caches of one repository.
type Cache struct {
	Key      string
	Dir      string
	LastUsed time.Time
	InUse    bool
	// Leftover says that its removal was cut short.
	Leftover bool

	home state.Home
}

// CachesDir holds every repository's caches, and no home.
func CachesDir(home state.Home) string { return home.Path(cachesFolder) }

// Caches lists them.
func Caches(home state.Home) (all []Cache, err error) {
	names, err := home.Names(cachesFolder)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		c := Cache{Dir: home.Path(cachesFolder, name), home: home}
		c.Key, c.Leftover = strings.CutPrefix(name, removedPrefix)
		info, err := os.Stat(c.Dir)
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		free, err := c.ifFree(func() error { return nil })
		if err != nil {
			return nil, err
		}
		c.LastUsed, c.InUse = info.ModTime(), !free
		all = append(all, c)
	}
	return all, nil
}

func (c Cache) ifFree(use func() error) (free bool, err error) {
	lock, free, err := state.TryAcquire(cacheLock(c.home, c.Key))
	if !free {
		return false, err
	}
	return true, errors.Join(use(), lock.Unlock())
}

// Remove leaves a cache that a command is using. One that starts meanwhile gets a new cache, and doesn't wait.
func (c Cache) Remove() (removed bool, err error) {
	aside := c.home.Path(cachesFolder, removedPrefix+c.Key)
	if err := safefs.RemoveAll(aside); err != nil || c.Leftover {
		return err == nil, err
	}
	free, err := c.ifFree(func() error { return safefs.IgnoreMissing(os.Rename(c.Dir, aside)) })
	if !free || err != nil {
		return false, err
	}
	return true, safefs.RemoveAll(aside)
}
