package snapshot

import (
	"bufio"
	"context"
	"errors"
	"hash/maphash"
	"io"
	"io/fs"
	"strings"

	"foundry/internal/git"
	"foundry/internal/gitindex"
	"foundry/internal/safefs"
)

// What one trackedSet may take in, from all its indexes and commits together.
const (
	mostTracked     = 2_000_000
	mostTrackedRead = 512 << 20
)

var errTooManyTracked = errors.New("too many paths are tracked")

// trackedSet holds the paths that git tracks, and their folders. It keeps only
// their hashes, to stay small: a false match costs no more than a saved file.
type trackedSet struct {
	seed   maphash.Seed
	hashes map[uint64]struct{}
	read   int
}

func (t *trackedSet) has(name string) bool {
	if t.hashes == nil {
		return false
	}
	_, found := t.hashes[maphash.String(t.seed, name)]
	return found
}

func (t *trackedSet) Add(name string) error {
	const entrySize = 64
	if t.hashes == nil {
		t.seed, t.hashes = maphash.MakeSeed(), map[uint64]struct{}{}
	}
	for {
		if t.read += entrySize + len(name); t.read > mostTrackedRead || len(t.hashes) >= mostTracked {
			return errTooManyTracked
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

// addIndex takes in the index of the repository whose files lie at prefix.
func (t *trackedSet) addIndex(dir *safefs.Root, file, prefix string) error {
	return gitindex.EachStagedName(dir, file, func(name string) error { return t.Add(prefix + name) })
}

// AddIndexIn is addIndex for a folder that isn't open, and may be missing.
func (t *trackedSet) AddIndexIn(dir, file, prefix string) error {
	root, err := safefs.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(t.addIndex(root, file, prefix), root.Close())
}

// AddCommit lists folders too, or countless empty ones would never reach the limit.
func (t *trackedSet) AddCommit(ctx context.Context, g git.Repo, commit string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var full error
	err := git.Connect(
		func(w io.Writer) error {
			return g.Pipe(ctx, nil, w, "ls-tree", "-r", "-t", "-z", "--name-only", "--full-tree", commit)
		},
		func(r io.Reader) error {
			for names := bufio.NewReaderSize(r, 64<<10); full == nil; {
				switch name, err := names.ReadSlice(0); {
				case errors.Is(err, io.EOF):
					return nil
				case errors.Is(err, bufio.ErrBufferFull):
					full = errTooManyTracked
				case err != nil:
					return err
				default:
					full = t.Add(string(name[:len(name)-1]))
				}
			}
			cancel()
			return full
		})
	if full != nil {
		return full
	}
	return err
}
