package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"foundry/state"
)

func (m *Mirror) initBare(ctx context.Context, dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	err := git{}.run(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+m.Listing.objectFormat(), "--", dir)
	if err != nil {
		return err
	}
	return editConfig(filepath.Join(dir, "config"), func(c *gitConfig) {
		c.Section("gc").SetOption("auto", "0").SetOption("pruneExpire", "never").SetOption("worktreePruneExpire", "never")
		c.Section("maintenance").SetOption("auto", "false")
	})
}

// initUpstream starts afresh. Without a work.git nothing can have borrowed from it.
func (m *Mirror) initUpstream(ctx context.Context) error {
	if err := os.RemoveAll(m.path()); err != nil {
		return err
	}
	return m.initBare(ctx, m.upstream().dir)
}

// initWork makes work.git, whole or not at all. Its config also governs the
// user's own git in a worktree, where the files are a sandbox's.
func (m *Mirror) initWork(ctx context.Context) error {
	draft := m.WorkDir() + ".new"
	if err := m.initBare(ctx, draft); err != nil {
		return err
	}
	err := editConfig(filepath.Join(draft, "config"), func(c *gitConfig) {
		c.Section("core").SetOption("hooksPath", os.DevNull).SetOption("fsmonitor", "false").
			SetOption("sparseCheckout", "false").SetOption("splitIndex", "false").
			SetOption("autocrlf", "false").SetOption("logAllRefUpdates", "true")
		c.Section("submodule").SetOption("recurse", "false")
		c.Section("remote").Subsection("origin").SetOption("url", m.Source.Origin).SetOption("fetch", "+"+heads+"*:"+originRefs+"*")
	})
	if err != nil {
		return err
	}
	// git-lfs can't follow a relative path here.
	if err := state.WriteFile(filepath.Join(draft, "objects", "info", "alternates"), []byte(m.ObjectsDir()+"\n"), 0o644); err != nil {
		return err
	}
	return os.Rename(draft, m.WorkDir())
}

// refreshWork gives work.git the source's branches and tags, so that the
// user can name them in a worktree.
func (m *Mirror) refreshWork(ctx context.Context) error {
	if _, err := os.Stat(m.WorkDir()); errors.Is(err, fs.ErrNotExist) {
		if err := m.initWork(ctx); err != nil {
			return err
		}
	}
	if err := m.copyShallow(m.WorkDir()); err != nil {
		return err
	}
	for _, dir := range []string{"refs/remotes", "refs/tags"} {
		if err := removeRefLocks(filepath.Join(m.WorkDir(), dir)); err != nil {
			return err
		}
	}
	fetch := []string{"fetch", "--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--", m.upstream().dir}
	for _, namespace := range m.Source.namespaces() {
		if namespace != tags {
			fetch = append(fetch, "+"+namespace+"*:"+m.Source.trackedAs(namespace)+"*")
		}
	}
	// The source's tags go under a name of their own, to leave the user's tags alone.
	if err := m.work().run(ctx, append(fetch, "+"+tags+"*:refs/remotes/tags/*")...); err != nil {
		return err
	}
	return consolidate(ctx, m.work())
}

// copyShallow tells a repository that borrows upstream's objects where their history ends.
func (m *Mirror) copyShallow(gitDir string) error {
	boundary, err := os.ReadFile(m.path("upstream.git", "shallow"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return state.WriteFile(filepath.Join(gitDir, "shallow"), boundary, 0o644)
}

// removeRefLocks clears what a killed git left below dir. The caller holds a
// lock that keeps every other writer of dir away.
func removeRefLocks(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case entry.IsDir() && path == filepath.Join(dir, "objects"):
			return fs.SkipDir
		case strings.HasSuffix(path, ".lock"):
			return removeIfPresent(path)
		}
		return nil
	})
}

func removeIfPresent(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// consolidate joins a repository's packs once there are enough to slow git
// down. It keeps every object.
func consolidate(ctx context.Context, g git) error {
	const mostFiles = 150 // two or three for each pack
	files, err := os.ReadDir(filepath.Join(g.dir, "objects", "pack"))
	if err != nil || len(files) <= mostFiles {
		return err
	}
	return g.run(ctx, "repack", "--quiet", "-a", "-d", "-l", "--keep-unreachable", "--no-write-bitmap-index")
}
