package worktree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/hostprogram"
	"foundry/internal/safefs"
)

// lfsAt returns g set up to run the user's git-lfs against location, as the remote "origin".
func lfsAt(g git, user access, location string) (git, error) {
	if _, err := hostprogram.LookPath("git-lfs"); err != nil {
		return g, fault.New(fault.Git, "the repository uses Git LFS, and the host has no git-lfs").Hint("install git-lfs on the host")
	}
	return user.in(g).withConfig("remote.origin.url="+lfsURL(location), "lfs.storage=lfs").
		withEnv("GIT_TERMINAL_PROMPT=0", "GIT_LFS_SKIP_SMUDGE=0", "GIT_LFS_FORCE_PROGRESS=1"), nil
}

// lfsURL spells a path as the URL that git-lfs wants.
func lfsURL(location string) string {
	if !filepath.IsAbs(location) {
		return location
	}
	return (&url.URL{Scheme: "file", Path: location}).String()
}

const lfsVersionLine = "version https://git-lfs.github.com/spec/v1"

func isLargeFileID(id string) bool { return isObjectID(id) && formatOf(id) == "sha256" }

func lfsName(id string) string { return path.Join("lfs", "objects", id[:2], id[2:4], id) }

// LargeFile writes the content of a Git LFS object, as the user's own git-lfs fetches it.
func (r *Remote) LargeFile(ctx context.Context, id string, size int64, to io.Writer) (err error) {
	if !isLargeFileID(id) || size < 0 {
		return fmt.Errorf("%q is not the id of a Git LFS object", id)
	}
	// A repository with no commits has no .lfsconfig that could send the user's git-lfs elsewhere.
	store := r.dir + ".lfs"
	err = r.locked(ctx, func() error {
		if !isMissing(store) {
			return nil
		}
		if err := (&Mirror{}).initBare(ctx, store+".new"); err != nil {
			return err
		}
		return renameFile(store+".new", store)
	})
	if err != nil {
		return err
	}
	user, err := r.source.access(ctx)
	if err != nil {
		return err
	}
	g, err := lfsAt(git{dir: store}, user, r.source.Origin)
	if err != nil {
		return err
	}
	pointer := fmt.Sprintf("%s\noid sha256:%s\nsize %d\n", lfsVersionLine, id, size)
	// On a failure git-lfs prints the pointer, so the content is taken from its store.
	if err := g.withConfig("lfs.fetchinclude=", "lfs.fetchexclude=").pipe(ctx, strings.NewReader(pointer), nil, "lfs", "smudge"); err != nil {
		return err
	}
	file, err := safefs.Dir(store).Open(lfsName(id))
	if err != nil {
		return err
	}
	_, err = io.Copy(to, file)
	return errors.Join(err, file.Close())
}
