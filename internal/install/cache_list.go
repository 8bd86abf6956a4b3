package install

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"

	"foundry/internal/safefs"
	"foundry/state"
)

// List returns every entry, those that aren't whole too.
func (c Cache) List() (all []Entry, err error) {
	keys, err := safefs.Dir(c.folder()).ReadDir(".")
	for _, key := range keys {
		if !key.IsDir() {
			continue
		}
		entries, err := c.entries(Key(key.Name()))
		if all = append(all, entries...); err != nil {
			return all, err
		}
	}
	return all, safefs.IgnoreMissing(err)
}

func (c Cache) entries(key Key) (entries []Entry, err error) {
	folders, err := safefs.Dir(c.folder(string(key))).ReadDir(".")
	for _, folder := range folders {
		if !folder.IsDir() {
			continue
		}
		dir := c.folder(string(key), folder.Name())
		entry, unread := state.ReadJSON[Entry](filepath.Join(dir, entryFile), entryVersion)
		if info, missing := safefs.Dir(dir).Lstat(entryFile); unread == nil && missing == nil {
			entry.LastUsed = info.ModTime()
		} else {
			entry = Entry{} // A cache can be made again, so what can't be read counts as unfinished.
		}
		entry.Key, entry.Dir = key, dir
		entries = append(entries, entry)
	}
	return entries, safefs.IgnoreMissing(err)
}

// Remove deletes an entry, unless a command is using or making one of its key, or has used it since it was listed.
// Sandboxes have their own copies, and lose nothing.
func (c Cache) Remove(entry Entry) (removed bool, err error) {
	lock, free, err := state.TryAcquire(c.Home.Lock("install", string(entry.Key)))
	if !free {
		return false, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	now, err := c.entries(entry.Key)
	for _, other := range now {
		if other.Dir == entry.Dir && other.LastUsed.After(entry.LastUsed) {
			return false, err
		}
	}
	// If this is cut short, what is left must not pass for whole.
	if err = errors.Join(err, safefs.Dir(entry.Dir).RemoveAll(entryFile)); err == nil {
		err = errors.Join(safefs.IgnoreMissing(state.SyncDir(entry.Dir)), safefs.RemoveAll(entry.Dir))
	}
	return err == nil, errors.Join(err, c.dropIfEmpty(entry.Key))
}

func (c Cache) dropIfEmpty(key Key) error {
	err := safefs.Dir(c.folder()).Remove(string(key))
	if errors.Is(err, syscall.ENOTEMPTY) || errors.Is(err, fs.ErrExist) {
		return nil
	}
	return safefs.IgnoreMissing(err)
}
