package worktree

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"

	"foundry/internal/fileops"
	"foundry/internal/git"
	"foundry/internal/safefs"
)

// LFSStore is where the host reads the sandbox's Git LFS objects.
func LFSStore(c Checkout) git.LFSStore {
	store := git.LFSStore{GitDir: c.SandboxGitDir()}
	if c.InVolumes() {
		store.Fetch = func(ctx context.Context, ids []string, limit int64) error {
			return c.Volumes.With(func(guest fileops.Guest) error { return fetchLFS(ctx, c, guest, ids, limit) })
		}
	}
	return store
}

// fetchLFS copies those objects from the volume that it has, and the host lacks.
func fetchLFS(ctx context.Context, c Checkout, guest fileops.Guest, ids []string, limit int64) error {
	const most = 64 << 30
	left := cmp.Or(limit, most)
	return safefs.In(c.SandboxGitDir(), func(store *safefs.Root) error {
		for _, id := range ids {
			if _, missing := store.Lstat(git.LFSPath(id)); missing == nil {
				continue
			}
			size, err := fetchLFSObject(ctx, guest, store, id, left)
			if left -= size; left < 0 {
				return git.ErrLFSTooLarge
			} else if err != nil {
				return fmt.Errorf("copy the Git LFS object %.10s from the sandbox: %w", id, err)
			}
		}
		return nil
	})
}

func fetchLFSObject(
	ctx context.Context, guest fileops.Guest, store *safefs.Root, id string, limit int64,
) (int64, error) {
	name, draft, got := git.LFSPath(id), "lfs/tmp/"+rand.Text(), fileops.NewDigester()
	file, err := store.Create(draft, 0o600)
	if err != nil {
		return 0, err
	}
	to := io.MultiWriter(got, fileops.Capped(file, limit))
	found, err := fileops.SendFile.Do(ctx, guest, fileops.SendRequest{Dir: GuestGitDir, Name: name}, to)
	if err = errors.Join(err, file.Close()); err == nil && found {
		if got.Digest().SHA256 != id {
			err = errors.New("its content doesn't match its id")
		} else if err = store.MkdirAll(path.Dir(name)); err == nil {
			err = store.Rename(draft, store, name)
		}
	}
	return got.Digest().Length, errors.Join(err, store.RemoveAll(draft))
}
