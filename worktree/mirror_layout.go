package worktree

import (
	"context"
	"os"
	"path/filepath"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
)

func (m *Mirror) InitBare(ctx context.Context, dir string) error {
	if err := safefs.RemoveAll(dir); err != nil {
		return err
	}
	err := git.Repo{}.Run(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+m.Refs.objectFormat(), "--", dir)
	if err != nil {
		return err
	}
	return git.EditConfig(filepath.Join(dir, "config"), func(c *git.Config) {
		c.Section("gc").SetOption("auto", "0").SetOption("pruneExpire", "never").SetOption("worktreePruneExpire", "never")
		c.Section("maintenance").SetOption("auto", "false")
	})
}

// initUpstream starts afresh. Without a work.git nothing can have borrowed from it.
func (m *Mirror) initUpstream(ctx context.Context) error {
	if err := safefs.RemoveAll(m.Path()); err != nil {
		return err
	}
	return m.InitBare(ctx, m.Upstream().Dir)
}

// initWork makes work.git, whole or not at all. Its config also governs the
// user's own git in a worktree, where the files are a sandbox's.
func (m *Mirror) initWork(ctx context.Context) error {
	draft := m.WorkDir() + ".new"
	if err := m.InitBare(ctx, draft); err != nil {
		return err
	}
	err := git.EditConfig(filepath.Join(draft, "config"), func(c *git.Config) {
		c.Section("core").SetOption("hooksPath", os.DevNull).SetOption("fsmonitor", "false").
			SetOption("sparseCheckout", "false").SetOption("splitIndex", "false").
			SetOption("autocrlf", "false").SetOption("logAllRefUpdates", "true")
		c.Section("submodule").SetOption("recurse", "false")
		git.AddRemote(c, "origin", m.Source.Origin)
	})
	if err != nil {
		return err
	}
	// git-lfs can't follow a relative path here.
	if err := state.WriteFile(filepath.Join(draft, "objects", "info", "alternates"), []byte(m.ObjectsDir()+"\n"), 0o644); err != nil {
		return err
	}
	return safefs.RenameFile(draft, m.WorkDir())
}

// refreshWork gives work.git the source's branches and tags, so that the
// user can name them in a worktree.
func (m *Mirror) refreshWork(ctx context.Context) error {
	if safefs.IsMissing(m.WorkDir()) {
		if err := m.initWork(ctx); err != nil {
			return err
		}
	}
	if err := m.CopyShallow(m.WorkDir()); err != nil {
		return err
	}
	for _, dir := range []string{"refs/remotes", "refs/tags"} {
		if err := git.RemoveRefLocks(filepath.Join(m.WorkDir(), dir)); err != nil {
			return err
		}
	}
	fetch := []string{"fetch", "--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--", m.Upstream().Dir}
	for _, namespace := range m.Source.namespaces() {
		if namespace != git.Tags {
			fetch = append(fetch, "+"+namespace+"*:"+m.Source.trackedAs(namespace)+"*")
		}
	}
	// The source's tags go under a name of their own, to leave the user's tags alone.
	if err := m.Work().Run(ctx, append(fetch, "+"+git.Tags+"*:"+git.TagRefs+"*")...); err != nil {
		return err
	}
	return Consolidate(ctx, m.Work())
}

// ShallowBoundary returns the commits at which upstream's history ends, or nil if it is whole.
func (m *Mirror) ShallowBoundary() ([]byte, error) {
	boundary, err := safefs.Dir(m.Upstream().Dir).ReadFile("shallow", git.LargestPackedRefs)
	return boundary, safefs.UnlessMissing(err)
}

// CopyShallow tells a host-only repository that borrows upstream's objects where their history ends.
func (m *Mirror) CopyShallow(gitDir string) error {
	boundary, err := m.ShallowBoundary()
	if err != nil || boundary == nil {
		return err
	}
	return state.WriteFile(filepath.Join(gitDir, "shallow"), boundary, 0o644)
}

// Consolidate joins a repository's packs once there are enough to slow git
// down. It keeps every object.
func Consolidate(ctx context.Context, g git.Repo) error {
	const mostFiles = 150 // two or three for each pack
	files, err := safefs.Dir(g.Dir).ReadDir("objects/pack")
	if err != nil || len(files) <= mostFiles {
		return err
	}
	return g.Run(ctx, "repack", "--quiet", "-a", "-d", "-l", "--keep-unreachable", "--no-write-bitmap-index")
}
