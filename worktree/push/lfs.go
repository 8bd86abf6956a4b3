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
)

var errLargeFilesTooLarge = errors.New("the Git LFS files are over the limit")

const lfsVersionLine = "version https://git-lfs.github.com/spec/v1"

// mostLargeFiles bounds the Git LFS pointers of one push.
const mostLargeFiles = 100_000

// largeFiles lists the Git LFS objects that the new commits of updates point at.
func largeFiles(ctx context.Context, g git.Repo, updates []Update) (ids []string, err error) {
	const largestPointer = "1024"
	list := []string{
		"rev-list", "--objects", "--no-object-names", "--filter-provided-objects",
		"--filter=blob:limit=" + largestPointer, "--filter=object:type=blob",
	}
	for _, u := range updates {
		list = append(list, u.New)
	}
	blobs, err := g.Output(ctx, append(list, "--not", "--branches", "--tags")...)
	if err != nil || blobs == "" {
		return nil, err
	}
	err = g.Read(ctx, strings.NewReader(blobs+"\n"), func(contents io.Reader) error {
		lines := bufio.NewScanner(contents)
		for inPointer := false; lines.Scan(); inPointer = lines.Text() == lfsVersionLine {
			if id, ok := strings.CutPrefix(lines.Text(), "oid sha256:"); ok && inPointer && git.IsLFSID(id) {
				ids = append(ids, id)
			}
			if len(ids) > mostLargeFiles {
				return fault.New(fault.Refused, "a push may have at most %d Git LFS files", mostLargeFiles)
			}
		}
		return lines.Err()
	}, "cat-file", "--batch")
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// uploadLargeFiles sends the sandbox's Git LFS objects ahead of the commits that point at them, unless they hold more
// than limit bytes. Zero is no limit.
func (p Pusher) uploadLargeFiles(ctx context.Context, g git.Repo, updates []Update, limit int64) error {
	const mostPerCall = 500
	held, err := p.heldLargeFiles(ctx, g, updates, limit)
	if err != nil || len(held) == 0 {
		return err
	}
	// The objects get a repository of their own. A folder named by lfs.storage would also be taken for that of an
	// origin that is a path.
	store, ids := p.Origin.dir+".upload-"+strconv.Itoa(os.Getpid()), slices.Sorted(maps.Keys(held))
	return safefs.WithScratch(store, func() error {
		if err := git.InitBare(ctx, store, "sha1", nil); err != nil {
			return err
		}
		for _, id := range ids {
			if err := p.copyLargeFile(ctx, store, id, held[id]); err != nil {
				return fmt.Errorf("read the Git LFS object %.10s: %w", id, err)
			}
		}
		lfs, err := p.Origin.lfs(ctx, store, true)
		for some := range slices.Chunk(ids, mostPerCall) {
			if err == nil {
				args := append([]string{"lfs", "push", "--object-id", "origin"}, some...)
				_, err = p.Origin.transfer.Run(ctx, lfs, git.Attempts, args...)
			}
		}
		return err
	})
}

// heldLargeFiles returns the size of each object of updates that the sandbox has. If it lacks one, it has
// only moved or copied the pointer. Together they may hold limit bytes, unless that is zero.
func (p Pusher) heldLargeFiles(
	ctx context.Context, g git.Repo, updates []Update, limit int64,
) (map[string]int64, error) {
	ids, err := largeFiles(ctx, g, updates)
	if err != nil {
		return nil, err
	}
	held, left := map[string]int64{}, limit
	for _, id := range ids {
		info, err := safefs.Dir(p.Origin.sandboxGitDir).Lstat(git.LFSPath(id))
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
	file, err := safefs.Dir(p.Origin.sandboxGitDir).Open(git.LFSPath(id))
	if err != nil {
		return err
	}
	sum := sha256.New()
	err = safefs.In(store, func(root *safefs.Root) error {
		content := io.LimitReader(safefs.Interruptible(ctx, file), size)
		return root.Write(git.LFSPath(id), io.TeeReader(content, sum), 0o600)
	})
	if err == nil && hex.EncodeToString(sum.Sum(nil)) != id {
		err = errors.New("its content doesn't match its id")
	}
	return errors.Join(err, file.Close())
}

// lfs returns the user's git for a repository that stores large files, with the real remote as its "origin".
func (r *Remote) lfs(ctx context.Context, store string, forPush bool) (git.Repo, error) {
	if !git.HasLFS() {
		return git.Repo{}, fault.New(fault.Git, "the repository uses Git LFS, and the host has no git-lfs").
			Hint("install git-lfs on the host")
	}
	user, err := r.source.Access(ctx)
	location := r.source.Origin
	if forPush {
		location = user.PushURL
	}
	return user.For(git.Repo{Dir: store}).WithConfig("remote.origin.url="+git.LFSURL(location), "lfs.storage=lfs").
		WithEnv("GIT_TERMINAL_PROMPT=0", "GIT_LFS_SKIP_SMUDGE=0", "GIT_LFS_FORCE_PROGRESS=1"), err
}

// LargeFile writes the content of a Git LFS object, as the user's own git-lfs fetches it.
func (r *Remote) LargeFile(ctx context.Context, id string, size int64, to io.Writer) error {
	if !git.IsLFSID(id) || size < 0 {
		return fmt.Errorf("%q is not the id of a Git LFS object", id)
	}
	// A repository with no commits has no .lfsconfig that could send the user's git-lfs elsewhere.
	store := r.dir + ".lfs"
	err := r.withLock(ctx, func() error {
		if safefs.Exists(store) {
			return nil
		}
		return git.InitBare(ctx, store, "sha1", nil)
	})
	if err != nil {
		return err
	}
	g, err := r.lfs(ctx, store, false)
	if err != nil {
		return err
	}
	pointer := strings.NewReader(fmt.Sprintf("%s\noid sha256:%s\nsize %d\n", lfsVersionLine, id, size))
	// On a failure git-lfs prints the pointer, so the content is taken from its store.
	err = g.WithConfig("lfs.fetchinclude=", "lfs.fetchexclude=").Pipe(ctx, pointer, nil, "lfs", "smudge")
	if err != nil {
		return err
	}
	file, err := safefs.Dir(store).Open(git.LFSPath(id))
	if err != nil {
		return err
	}
	_, err = io.Copy(to, file)
	return errors.Join(err, file.Close())
}
