// Package state knows where foundry keeps things, and how to store and lock
// them safely. It knows nothing of what a sandbox is.
package state

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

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

const (
	identityFile    = "home.json"
	identityVersion = 1
)

// identity is what tells a home's resources from those of every other home on
// an engine, such as another CI job's at the same path.
type identity struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// FormerID is set in a home of format 1, whose id was a hash of its path.
	FormerID string `json:"former_id,omitempty"`
}

func (h Home) identity() (identity, error) {
	found, err := ReadJSON[identity](h.Path(identityFile), identityVersion)
	if err == nil && found.ID == "" {
		err = fault.New(CodeDamaged, "%s is damaged: it has no id", h.Path(identityFile))
	}
	if fault.CodeOf(err) == CodeDamaged {
		return found, fault.New(CodeDamaged, "%w", err).
			Hint("delete it: the home gets a new id, and keeps its sandboxes")
	}
	return found, err
}

// ID labels the Docker resources that this home owns. It is "", which owns
// nothing, until Create has made the home. Open says why it can't be read.
func (h Home) ID() string {
	found, err := h.identity()
	if err != nil {
		return ""
	}
	return found.ID
}

// FormerID is the label of what the home made while it had format 1, or "".
func (h Home) FormerID() string {
	found, err := h.identity()
	if err != nil {
		return ""
	}
	return found.FormerID
}

// Open checks the home's id, and gives a home of format 1 one. It makes no home.
func (h Home) Open() error { return h.identify(false) }

func (h Home) identify(evenIfNew bool) error {
	// Looked at first: whoever makes these in a new home has given it an id by then.
	used := slices.ContainsFunc([]string{"repos", "sandboxes", "trash"}, func(folder string) bool {
		info, err := os.Stat(h.Path(folder))
		return err == nil && info.IsDir()
	})
	if _, err := h.identity(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !used && !evenIfNew {
		return nil
	}
	var random [8]byte
	rand.Read(random[:])
	fresh := identity{Version: identityVersion, ID: hex.EncodeToString(random[:])}
	if used {
		sum := sha256.Sum256([]byte(h))
		fresh.FormerID = hex.EncodeToString(sum[:8])
	}
	return WithLock(context.Background(), h.Lock("config", "home"), nil, func() error {
		if _, err := h.identity(); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return WriteJSON(h.Path(identityFile), fresh)
	})
}
