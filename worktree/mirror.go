package worktree

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/progress"
	"foundry/internal/safefs"
	"foundry/state"
)

// Mirror is foundry's copy of one source, in two git directories. upstream.git holds what the source's branches and
// tags reach, and sandboxes read its objects. work.git borrows those, owns the worktrees, and is never shown to a
// sandbox. Git prunes neither, since others borrow from them and saved work points into them. A purge removes only
// what sandboxes sent to work.git and nothing else uses.
type Mirror struct {
	mirrorDir
	// Refs and Settings are set by Update.
	Refs     RemoteRefs
	Settings UserSettings
}

// mirrorDir is a mirror's folder: where its parts lie, and the locks on it.
type mirrorDir struct {
	Source Source
	Home   state.Home
}

// mirrorRecord is mirror.json. It is written last, so it marks a whole mirror.
type mirrorRecord struct {
	Version int        `json:"version"`
	Source  Source     `json:"source"`
	Refs    RemoteRefs `json:"listing"`
}

const (
	mirrorFile    = "mirror.json"
	mirrorVersion = 1
)

// MirrorOf returns the mirror of source, which need not exist yet.
func MirrorOf(home state.Home, source Source) *Mirror {
	return &Mirror{mirrorDir: mirrorDir{source, home}}
}

// Path joins parts to the mirror's folder.
func (d *mirrorDir) Path(parts ...string) string {
	return filepath.Join(d.Home.Repo(d.Source.Key), filepath.Join(parts...))
}

// ObjectsDir is the object folder of upstream.git, which sandboxes mount read-only.
func (d *mirrorDir) ObjectsDir() string { return d.Path("upstream.git", "objects") }

// WorkDir is work.git.
func (d *mirrorDir) WorkDir() string { return d.Path("work.git") }

// WorkObjects is the object folder of work.git.
func (d *mirrorDir) WorkObjects() string { return d.Path("work.git", "objects") }

// Upstream runs git in upstream.git.
func (d *mirrorDir) Upstream() git.Repo { return git.Repo{Dir: d.Path("upstream.git")} }

// Work runs git in work.git.
func (d *mirrorDir) Work() git.Repo { return git.Repo{Dir: d.WorkDir()} }

// Exists reports whether the source has been cloned.
func (d *mirrorDir) Exists() bool { return safefs.Exists(d.WorkDir()) }

// Tree lists a commit of the source or of one of its sandboxes.
func (m *Mirror) Tree(ctx context.Context, commit string) (*git.Tree, error) {
	return m.Work().Tree(ctx, commit)
}

// Has reports whether the mirror exists, and has the commit.
func (m *Mirror) Has(ctx context.Context, commit string) (bool, error) {
	if !m.Exists() || commit == "" {
		return false, nil
	}
	id, err := m.Work().Commit(ctx, commit)
	return id != "", err
}

// LastRefs returns the source's refs as the last whole update saw them. They are empty if there was none.
func (m *Mirror) LastRefs() (RemoteRefs, error) {
	record, err := state.ReadJSON[mirrorRecord](m.Path(mirrorFile), mirrorVersion)
	if errors.Is(err, fs.ErrNotExist) || err != nil && fault.CodeOf(err) == state.CodeDamaged {
		return RemoteRefs{}, nil
	}
	return record.Refs, err
}

// ShallowCommits returns the content of git's file "shallow": where the source's history ends, or nil if it is whole.
func (m *Mirror) ShallowCommits() ([]byte, error) {
	commits, err := safefs.Dir(m.Upstream().Dir).ReadFile("shallow", git.LargestPackedRefs)
	return commits, safefs.IgnoreMissing(err)
}

// CopyShallow gives the ShallowCommits to a git directory that only the host writes.
func (m *Mirror) CopyShallow(gitDir string) error {
	commits, err := m.ShallowCommits()
	if err != nil || commits == nil {
		return err
	}
	return state.WriteFile(filepath.Join(gitDir, "shallow"), commits, 0o644)
}

// WithLock runs change while no other process changes the mirror.
func (d *mirrorDir) WithLock(ctx context.Context, report progress.Reporter, change func() error) error {
	waiting := report.Waiting("another foundry that is working on the mirror of " + d.Source.Name)
	return state.WithLock(ctx, d.Home.Lock("repo", d.Source.Key), waiting, change)
}

// Hold keeps cleanup from removing the mirror before a sandbox's record names it.
func (d *mirrorDir) Hold(ctx context.Context) (*state.Lock, error) {
	return state.AcquireShared(ctx, d.Home.Lock("hold", d.Source.Key), nil)
}

// Exclusively runs use unless somebody holds the mirror, and keeps others off it meanwhile.
func (d *mirrorDir) Exclusively(use func() error) error {
	lock, ok, err := state.TryAcquire(d.Home.Lock("hold", d.Source.Key))
	if !ok {
		return err
	}
	return errors.Join(use(), lock.Unlock())
}

// Delete removes the mirror. Call it within Exclusively.
func (d *mirrorDir) Delete() error {
	// In this order, a mirror that is removed halfway reads as one not yet cloned.
	if err := safefs.RemoveAll(d.Path(mirrorFile)); err != nil {
		return err
	}
	if err := safefs.IgnoreMissing(safefs.Rename(d.WorkDir(), d.Path("removed"))); err != nil {
		return err
	}
	return safefs.RemoveAll(d.Path())
}

// Contents is what a mirror's work.git holds beside the source's own history.
type Contents struct {
	Worktrees []string // by sandbox name
	Branches  []string // foundry's, by sandbox name
	IDs       []string // of the sandboxes that have refs
	// UserRefs are branches, tags and stashes that the user made in a worktree.
	UserRefs []string
}

// Contents lists what depends on the mirror.
func (m *Mirror) Contents(ctx context.Context) (contents Contents, err error) {
	if !m.Exists() {
		return contents, nil
	}
	entries, err := safefs.Dir(m.WorkDir()).ReadDir("worktrees")
	if err := safefs.IgnoreMissing(err); err != nil {
		return contents, err
	}
	for _, entry := range entries {
		contents.Worktrees = append(contents.Worktrees, entry.Name())
	}
	refs, err := m.Work().Refs(ctx)
	for _, ref := range slices.Sorted(maps.Keys(refs)) {
		if name, ok := strings.CutPrefix(ref, git.Heads+hostBranchPrefix); ok && !strings.Contains(name, "/") {
			contents.Branches = append(contents.Branches, name)
		} else if rest, ok := strings.CutPrefix(ref, ownRefs); ok {
			id, _, _ := strings.Cut(rest, "/")
			contents.IDs = append(contents.IDs, id)
		} else if !strings.HasPrefix(ref, git.Remotes) {
			contents.UserRefs = append(contents.UserRefs, ref)
		}
	}
	contents.IDs = slices.Compact(contents.IDs)
	return contents, err
}
