package snapshot

import (
	"errors"
	"hash/maphash"
	"strings"

	"foundry/internal/gitindex"
	"foundry/internal/safefs"
)

// What one Tracked may take in, from all its indexes and commits together.
const (
	mostTracked     = 2_000_000
	mostTrackedRead = 512 << 20
)

// Tracked holds the paths that git tracks, and their folders. It keeps only their hashes, to stay small: a false match
// costs no more than a saved file.
type Tracked struct {
	seed   maphash.Seed
	hashes map[uint64]struct{}
	read   int
}

func (t *Tracked) has(name string) bool {
	_, found := t.hashes[maphash.String(t.seed, name)]
	return found
}

// Add takes in a path, or fails at the limit.
func (t *Tracked) Add(name string) error {
	const entrySize = 64
	for {
		if t.read += entrySize + len(name); t.read > mostTrackedRead || len(t.hashes) >= mostTracked {
			return errors.New("too many paths are tracked")
		}
		before := len(t.hashes)
		t.hashes[maphash.String(t.seed, name)] = struct{}{}
		slash := strings.LastIndexByte(name, '/')
		if slash < 0 || len(t.hashes) == before {
			return nil
		}
		name = name[:slash]
	}
}

// AddIndex takes in the index file below dir, of a repository whose files lie at prefix. Both may be missing.
func (t *Tracked) AddIndex(dir, file, prefix string) error {
	root, err := safefs.OpenRoot(dir)
	if err != nil {
		return safefs.IgnoreMissing(err)
	}
	return errors.Join(t.addIndex(root, file, prefix), root.Close())
}

func (t *Tracked) addIndex(dir *safefs.Root, file, prefix string) error {
	return gitindex.EachName(dir, file, func(name string) error { return t.Add(prefix + name) })
}
