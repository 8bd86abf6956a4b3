package push

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
)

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
			err := git.ReadLFSObject(ctx, p.Origin.lfsStore.GitDir, id, held[id], func(content io.Reader) error {
				return safefs.In(store, func(root *safefs.Root) error {
					return root.Write(git.LFSPath(id), content, 0o600)
				})
			})
			if err != nil {
				return err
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

// heldLargeFiles returns the size of each new object of updates that the sandbox has.
func (p Pusher) heldLargeFiles(
	ctx context.Context, g git.Repo, updates []Update, limit int64,
) (map[string]int64, error) {
	var tips []string
	for _, u := range updates {
		tips = append(tips, u.New)
	}
	return g.HeldLFSObjects(ctx, p.Origin.lfsStore, limit, append(tips, "--not", "--branches", "--tags")...)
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
	pointer := strings.NewReader(fmt.Sprintf("%s\noid sha256:%s\nsize %d\n", git.LFSVersionLine, id, size))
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
