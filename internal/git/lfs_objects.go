package git

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/safefs"
)

const (
	// LFSVersionLine starts a pointer of Git LFS.
	LFSVersionLine = "version https://git-lfs.github.com/spec/v1"
	// LargestLFSPointer is the size from which git-lfs takes no file for a pointer.
	LargestLFSPointer = 1024

	mostLFSObjects = 100_000
)

// ErrLFSTooLarge is the error of HeldLFSObjects past its limit.
var ErrLFSTooLarge = errors.New("the Git LFS files are over the limit")

// LFSPointers returns the ids that the pointers in a text name, each once.
func LFSPointers(text io.Reader) (ids []string, err error) {
	lines := bufio.NewScanner(text)
	for inPointer := false; lines.Scan(); inPointer = lines.Text() == LFSVersionLine {
		if id, ok := strings.CutPrefix(lines.Text(), "oid sha256:"); ok && inPointer && IsLFSID(id) {
			ids = append(ids, id)
		}
		if len(ids) > mostLFSObjects {
			return nil, fault.New(fault.Refused, "a push or merge may have at most %d Git LFS files", mostLFSObjects)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), lines.Err()
}

// LFSStore is a sandbox's git directory, as far as it holds Git LFS objects.
type LFSStore struct {
	GitDir string
	// Fetch, if set, copies to GitDir those of ids that the sandbox has in a volume. A limit of zero bytes is none.
	Fetch func(ctx context.Context, ids []string, limit int64) error
}

// HeldLFSObjects returns the size of each object that the commits of revisions point at, and that a sandbox's git
// directory has. If that lacks one, the pointer was only moved or copied. Together they may hold limit bytes, unless
// that is zero.
func (g Repo) HeldLFSObjects(
	ctx context.Context, store LFSStore, limit int64, revisions ...string,
) (map[string]int64, error) {
	list := []string{
		"rev-list", "--objects", "--no-object-names", "--filter-provided-objects",
		fmt.Sprint("--filter=blob:limit=", LargestLFSPointer), "--filter=object:type=blob",
	}
	blobs, err := g.Output(ctx, slices.Concat(list, revisions, []string{"--"})...)
	if err != nil || blobs == "" {
		return nil, err
	}
	var ids []string
	err = g.Read(ctx, strings.NewReader(blobs+"\n"), func(contents io.Reader) (err error) {
		ids, err = LFSPointers(contents)
		return err
	}, "cat-file", "--batch")
	if err == nil && store.Fetch != nil {
		err = store.Fetch(ctx, ids, limit)
	}
	if err != nil {
		return nil, err
	}
	held, left := map[string]int64{}, limit
	for _, id := range ids {
		info, err := safefs.Dir(store.GitDir).Lstat(LFSPath(id))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("read the Git LFS object %.10s: %w", id, err)
		}
		if left -= info.Size(); limit > 0 && left < 0 {
			return nil, ErrLFSTooLarge
		}
		held[id] = info.Size()
	}
	return held, nil
}

// ReadLFSObject hands consume the first size bytes of an object in a sandbox's git directory. It fails afterwards if
// those don't match the id.
func ReadLFSObject(ctx context.Context, gitDir, id string, size int64, consume func(io.Reader) error) error {
	file, err := safefs.Dir(gitDir).Open(LFSPath(id))
	if err == nil {
		sum := sha256.New()
		err = consume(io.TeeReader(io.LimitReader(safefs.Interruptible(ctx, file), size), sum))
		if err == nil && hex.EncodeToString(sum.Sum(nil)) != id {
			err = errors.New("its content doesn't match its id")
		}
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("read the Git LFS object %.10s: %w", id, err)
	}
	return nil
}
