// Package state knows where foundry keeps things, and how to store and lock
// them safely. It knows nothing of what a sandbox is.
package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"foundry/internal/fault"
)

// Home is the absolute, symlink-free path of a foundry home.
type Home string

// FindHome returns $FOUNDRY_HOME, or the foundry folder in the user's data
// folder. It creates nothing.
func FindHome(getenv func(string) string) (Home, error) {
	dir := getenv("FOUNDRY_HOME")
	if dir == "" {
		data, err := xdgDir(getenv, "XDG_DATA_HOME", ".local/share")
		if err != nil {
			return "", err
		}
		dir = filepath.Join(data, "foundry")
	}
	dir, err := RealPath(dir)
	if err != nil {
		return "", fault.New(fault.Config, "find the foundry home: %w", err).
			Hint("set FOUNDRY_HOME to a folder of your own")
	}
	return Home(dir), nil
}

// Create makes the home, for its owner alone, and gives it an id.
func (h Home) Create() error {
	err := os.MkdirAll(string(h), 0o700)
	if err == nil {
		err = os.Chmod(string(h), 0o700)
	}
	if err != nil {
		return fault.New(fault.Failed, "create the foundry home: %w", err).
			Hint("set FOUNDRY_HOME to a folder of your own")
	}
	return h.identify(true)
}

// Path joins parts to the home.
func (h Home) Path(parts ...string) string {
	return filepath.Join(append([]string{string(h)}, parts...)...)
}

// Worktree is the folder that a sandbox sees as /workspace.
func (h Home) Worktree(name string) string { return h.Path("worktrees", name) }

// Sandbox is the folder of a sandbox's records.
func (h Home) Sandbox(name string) string { return h.Path("sandboxes", name) }

// Repo is the folder of one repository's mirror.
func (h Home) Repo(key string) string { return h.Path("repos", key) }

// Trash is the folder of one destroyed sandbox.
func (h Home) Trash(id string) string { return h.Path("trash", id) }

// Cache is the path of something that can be made again.
func (h Home) Cache(parts ...string) string {
	return h.Path(append([]string{"cache"}, parts...)...)
}

// Lock is the path of the lock on one thing of a kind.
func (h Home) Lock(kind, name string) string { return h.Path("locks", kind+"-"+name+".lock") }

// Names lists the folders in one of the home's folders, such as "sandboxes".
func (h Home) Names(folder string) ([]string, error) {
	entries, err := os.ReadDir(h.Path(folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list %s: %w", folder, err)
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}
