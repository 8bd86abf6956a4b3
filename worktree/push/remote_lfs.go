package push

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/hostprogram"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// lfsAt returns g set up to run the user's git-lfs against location, as the remote "origin".
func lfsAt(g git.Repo, user worktree.Access, location string) (git.Repo, error) {
	if _, err := hostprogram.LookPath("git-lfs"); err != nil {
		return g, fault.New(fault.Git, "the repository uses Git LFS, and the host has no git-lfs").Hint("install git-lfs on the host")
	}
	return user.In(g).WithConfig("remote.origin.url="+git.LfsURL(location), "lfs.storage=lfs").
		WithEnv("GIT_TERMINAL_PROMPT=0", "GIT_LFS_SKIP_SMUDGE=0", "GIT_LFS_FORCE_PROGRESS=1"), nil
}

// LargeFile writes the content of a Git LFS object, as the user's own git-lfs fetches it.
func (r *Remote) LargeFile(ctx context.Context, id string, size int64, to io.Writer) (err error) {
	if !git.IsLargeFileID(id) || size < 0 {
		return fmt.Errorf("%q is not the id of a Git LFS object", id)
	}
	// A repository with no commits has no .lfsconfig that could send the user's git-lfs elsewhere.
	store := r.dir + ".lfs"
	err = r.locked(ctx, func() error {
		if !safefs.IsMissing(store) {
			return nil
		}
		if err := (&worktree.Mirror{}).InitBare(ctx, store+".new"); err != nil {
			return err
		}
		return safefs.RenameFile(store+".new", store)
	})
	if err != nil {
		return err
	}
	user, err := r.source.UserAccess(ctx)
	if err != nil {
		return err
	}
	g, err := lfsAt(git.Repo{Dir: store}, user, r.source.Origin)
	if err != nil {
		return err
	}
	pointer := fmt.Sprintf("%s\noid sha256:%s\nsize %d\n", git.LfsVersionLine, id, size)
	// On a failure git-lfs prints the pointer, so the content is taken from its store.
	if err := g.WithConfig("lfs.fetchinclude=", "lfs.fetchexclude=").Pipe(ctx, strings.NewReader(pointer), nil, "lfs", "smudge"); err != nil {
		return err
	}
	file, err := safefs.Dir(store).Open(git.LfsName(id))
	if err != nil {
		return err
	}
	_, err = io.Copy(to, file)
	return errors.Join(err, file.Close())
}
