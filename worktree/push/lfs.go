package push

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/worktree"
)

var errLargeFilesTooLarge = errors.New("the Git LFS files are over the limit")

// mostLargeFiles bounds the Git LFS pointers of one push.
const mostLargeFiles = 100_000

// largeFiles lists the Git LFS objects that the new commits of updates point at.
func largeFiles(ctx context.Context, g git.Repo, updates []Update) (ids []string, err error) {
	const largestPointer = "1024"
	list := []string{"rev-list", "--objects", "--no-object-names", "--filter-provided-objects", "--filter=blob:limit=" + largestPointer, "--filter=object:type=blob"}
	for _, u := range updates {
		list = append(list, u.New)
	}
	blobs, err := g.Output(ctx, append(list, "--not", "--branches", "--tags")...)
	if err != nil || blobs == "" {
		return nil, err
	}
	err = git.Connect(
		func(contents io.Writer) error {
			return g.Pipe(ctx, strings.NewReader(blobs+"\n"), contents, "cat-file", "--batch")
		},
		func(contents io.Reader) error {
			lines := bufio.NewScanner(contents)
			for inPointer := false; lines.Scan(); inPointer = lines.Text() == git.LfsVersionLine {
				if id, ok := strings.CutPrefix(lines.Text(), "oid sha256:"); ok && inPointer && git.IsLargeFileID(id) {
					ids = append(ids, id)
				}
				if len(ids) > mostLargeFiles {
					return fault.New(fault.Refused, "a push may have at most %d Git LFS files", mostLargeFiles)
				}
			}
			return lines.Err()
		})
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// uploadLargeFiles sends the sandbox's Git LFS objects ahead of the commits that
// point at them, unless they hold more than limit bytes. Zero is no limit.
func (p Pusher) uploadLargeFiles(ctx context.Context, g git.Repo, updates []Update, limit int64) (err error) {
	const mostPerCall = 500
	held, err := p.heldLargeFiles(ctx, g, updates, limit)
	if err != nil || len(held) == 0 {
		return err
	}
	store := p.Origin.dir + ".upload-" + strconv.Itoa(os.Getpid())
	defer func() { err = errors.Join(err, safefs.RemoveAll(store)) }()
	// A repository of its own, since a folder named by lfs.storage would also be taken for that of an origin that is a path.
	if err := (&worktree.Mirror{}).InitBare(ctx, store); err != nil {
		return err
	}
	ids := slices.Sorted(maps.Keys(held))
	for _, id := range ids {
		if err := p.copyLargeFile(ctx, store, id, held[id]); err != nil {
			return fmt.Errorf("read the Git LFS object %.10s: %w", id, err)
		}
	}
	user, err := p.Origin.source.UserAccess(ctx)
	if err != nil {
		return err
	}
	if g, err = lfsAt(git.Repo{Dir: store}, user, user.PushURL); err != nil {
		return err
	}
	for some := range slices.Chunk(ids, mostPerCall) {
		if _, err := p.Origin.transfer.Retry(ctx, g, git.TransferAttempts, append([]string{"lfs", "push", "--object-id", "origin"}, some...)...); err != nil {
			return err
		}
	}
	return nil
}

// heldLargeFiles returns the size of each object of updates that the sandbox's store has. One that it
// lacks, it has only moved or copied as a pointer. Together they may hold limit bytes, unless that is zero.
func (p Pusher) heldLargeFiles(ctx context.Context, g git.Repo, updates []Update, limit int64) (map[string]int64, error) {
	ids, err := largeFiles(ctx, g, updates)
	if err != nil {
		return nil, err
	}
	held, left := map[string]int64{}, limit
	for _, id := range ids {
		info, err := safefs.Dir(p.Origin.private).Lstat(git.LfsName(id))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("read the Git LFS object %.10s: %w", id, err)
		}
		if left -= info.Size(); limit > 0 && left < 0 {
			return nil, errLargeFilesTooLarge
		}
		held[id] = info.Size()
	}
	return held, nil
}

func (p Pusher) copyLargeFile(ctx context.Context, store, id string, size int64) error {
	file, err := safefs.Dir(p.Origin.private).Open(git.LfsName(id))
	if err != nil {
		return err
	}
	sum := sha256.New()
	err = safefs.In(store, func(root *safefs.Root) error {
		return root.Write(git.LfsName(id), io.TeeReader(io.LimitReader(untilDone{ctx, file}, size), sum), 0o600)
	})
	if err == nil && hex.EncodeToString(sum.Sum(nil)) != id {
		err = errors.New("its content doesn't match its id")
	}
	return errors.Join(err, file.Close())
}

// untilDone is a reader that ends with its context.
type untilDone struct {
	ctx context.Context
	io.Reader
}

func (r untilDone) Read(data []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	return r.Reader.Read(data)
}
