package state

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"slices"

	"foundry/internal/fault"
)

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
