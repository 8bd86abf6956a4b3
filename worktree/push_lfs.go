package worktree

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/safefs"
)

var errLargeFilesTooLarge = errors.New("the Git LFS files are over the limit")

// largeFiles lists the Git LFS objects that the new commits of updates point at.
func largeFiles(ctx context.Context, g git, updates []Update) (ids []string, err error) {
	const largestPointer = "1024"
	list := []string{"rev-list", "--objects", "--no-object-names", "--filter-provided-objects", "--filter=blob:limit=" + largestPointer, "--filter=object:type=blob"}
	for _, u := range updates {
		list = append(list, u.New)
	}
	blobs, err := g.output(ctx, append(list, "--not", "--branches", "--tags")...)
	if err != nil || blobs == "" {
		return nil, err
	}
	err = connect(
		func(contents io.Writer) error {
			return g.pipe(ctx, strings.NewReader(blobs+"\n"), contents, "cat-file", "--batch")
		},
		func(contents io.Reader) error {
			lines := bufio.NewScanner(contents)
			for inPointer := false; lines.Scan(); inPointer = lines.Text() == lfsVersionLine {
				if id, ok := strings.CutPrefix(lines.Text(), "oid sha256:"); ok && inPointer && isLargeFileID(id) {
					ids = append(ids, id)
				}
			}
			return lines.Err()
		})
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// uploadLargeFiles sends the sandbox's Git LFS objects ahead of the commits that
// point at them, unless they hold more than limit bytes. Zero is no limit.
func (p Pusher) uploadLargeFiles(ctx context.Context, g git, updates []Update, limit int64) (err error) {
	const mostPerCall = 500
	ids, err := largeFiles(ctx, g, updates)
	if err != nil || len(ids) == 0 {
		return err
	}
	store, err := os.MkdirTemp(filepath.Dir(p.Origin.dir), "lfs-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(store)) }()
	// A repository of its own, since a folder named by lfs.storage would also be taken for that of an origin that is a path.
	if err := (&Mirror{}).initBare(ctx, store); err != nil {
		return err
	}
	held, err := p.copyLargeFiles(ids, store, limit)
	if err != nil || len(held) == 0 {
		return err
	}
	user, err := p.Origin.source.access(ctx)
	if err != nil {
		return err
	}
	if g, err = lfsAt(git{dir: store}, user, user.pushURL); err != nil {
		return err
	}
	for some := range slices.Chunk(held, mostPerCall) {
		if _, err := p.Origin.transfer.retry(ctx, g, transferAttempts, append([]string{"lfs", "push", "--object-id", "origin"}, some...)...); err != nil {
			return err
		}
	}
	return nil
}

// copyLargeFiles takes objects out of the sandbox's store, and returns those that
// it has. One that it lacks, it has only moved or copied as a pointer.
func (p Pusher) copyLargeFiles(ids []string, store string, limit int64) (held []string, err error) {
	var total int64
	err = safefs.In(p.Origin.private, func(private *safefs.Root) error {
		for _, id := range ids {
			info, err := private.Lstat(lfsName(id))
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err == nil {
				if total += info.Size(); limit > 0 && total > limit {
					return errLargeFilesTooLarge
				}
				err = copyLargeFile(private, store, id, info.Size())
			}
			if err != nil {
				return fmt.Errorf("read the Git LFS object %.10s: %w", id, err)
			}
			held = append(held, id)
		}
		return nil
	})
	return held, err
}

func copyLargeFile(private *safefs.Root, store, id string, size int64) error {
	file, err := private.Open(lfsName(id))
	if err != nil {
		return err
	}
	sum := sha256.New()
	err = safefs.In(store, func(root *safefs.Root) error {
		return root.Write(lfsName(id), io.TeeReader(io.LimitReader(file, size), sum), 0o600)
	})
	if err == nil && hex.EncodeToString(sum.Sum(nil)) != id {
		err = errors.New("its content doesn't match its id")
	}
	return errors.Join(err, file.Close())
}
