package files

import (
	"bytes"
	"crypto/sha1"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	indexformat "github.com/go-git/go-git/v5/plumbing/format/index"

	"foundry/internal/gitindex"
	"foundry/internal/safefs"
)

// largestIndex bounds an index that is rewritten, and also its paths when they are spelled out.
const largestIndex = 64 << 20

// Unskip has git look at path again, if the quarantine told it not to.
func Unskip(path string) error {
	top := workTreeOf(path)
	if top == "" {
		return nil
	}
	entries, err := tracked(top, path)
	if !slices.ContainsFunc(entries, func(e gitindex.Entry) bool { return e.Sparse }) {
		return safefs.IgnoreMissing(err)
	}
	return setSkipWorktree(top, []string{path}, false)
}

// setSkipWorktree does what `git update-index --skip-worktree` does, to all at or below paths.
// Git itself may run a filter when it writes an index, and the command may have written that filter's script.
func setSkipWorktree(top string, paths []string, skip bool) error {
	return safefs.In(gitDirOf(top), func(gitDir *safefs.Root) error {
		lock, err := gitDir.Create("index.lock", 0o644)
		if err != nil {
			return err
		}
		read, err := readIndex(gitDir)
		if err == nil {
			for _, entry := range read.Entries {
				if withinAny(filepath.Join(top, entry.Name), paths) {
					entry.SkipWorktree = skip
				}
			}
			read.Version = max(read.Version, 3)
			var encoded bytes.Buffer
			if err = indexformat.NewEncoder(&encoded).Encode(read); err == nil {
				_, err = encoded.WriteTo(lock)
			}
		}
		if err = errors.Join(err, lock.Close()); err == nil {
			err = replaceIndex(gitDir)
		}
		if err != nil {
			return errors.Join(fmt.Errorf("edit git's index: %w", err), gitDir.Remove("index.lock"))
		}
		return nil
	})
}

func readIndex(gitDir *safefs.Root) (*indexformat.Index, error) {
	size, last := 0, ""
	err := gitindex.EachName(gitDir, "index", func(name string) error {
		// go-git doesn't keep the order of a conflict's entries.
		if size += len(name); size > largestIndex || name == last {
			return errors.New("it is too large, or has conflicts")
		}
		last = name
		return nil
	})
	if err != nil {
		return nil, err
	}
	data, err := gitDir.ReadFile("index", largestIndex)
	if err != nil {
		return nil, err
	}
	// With index.skipHash git writes zeros for the checksum, which go-git refuses.
	if body, unhashed := bytes.CutSuffix(data, make([]byte, sha1.Size)); unhashed {
		sum := sha1.Sum(body)
		copy(data[len(body):], sum[:])
	}
	var read indexformat.Index
	return &read, indexformat.NewDecoder(bytes.NewReader(data)).Decode(&read)
}

// replaceIndex keeps the index's time, by which git knows the files that may have changed just as it was written.
func replaceIndex(gitDir *safefs.Root) error {
	old, err := gitDir.Lstat("index")
	if err != nil {
		return err
	}
	if err := gitDir.SetModTime("index.lock", old.ModTime()); err != nil {
		return err
	}
	return gitDir.Rename("index.lock", gitDir, "index")
}
