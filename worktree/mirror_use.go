package worktree

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
)

// Hold keeps cleanup from removing the mirror before a sandbox's state names it.
func (m *Mirror) Hold(ctx context.Context) (*state.Lock, error) {
	return state.AcquireShared(ctx, m.Home.Lock("hold", m.Source.Key), nil)
}

// Exclusively runs use unless somebody holds the mirror, and keeps others off it meanwhile.
func (m *Mirror) Exclusively(use func() error) error {
	lock, ok, err := state.TryAcquire(m.Home.Lock("hold", m.Source.Key))
	if !ok {
		return err
	}
	return errors.Join(use(), lock.Unlock())
}

func (m *Mirror) IsCloned() bool { return safefs.Dir(m.WorkDir()).Exists(".") }

// Contents is what a mirror's work.git holds beside the source's own history.
type Contents struct {
	Worktrees []string // by sandbox name
	Branches  []string // foundry's, by sandbox name
	IDs       []string // of the sandboxes that have refs
	// UserRefs are branches, tags and stashes that the user made in a worktree.
	UserRefs []string
}

// Contents lists what depends on the mirror.
func (m *Mirror) Contents(ctx context.Context) (Contents, error) {
	var contents Contents
	if !m.IsCloned() {
		return contents, nil
	}
	entries, err := safefs.Dir(m.WorkDir()).ReadDir("worktrees")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return contents, err
	}
	for _, entry := range entries {
		contents.Worktrees = append(contents.Worktrees, entry.Name())
	}
	refs, err := m.Work().Output(ctx, "for-each-ref", "--format=%(refname)")
	for ref := range strings.FieldsSeq(refs) {
		if name, ok := strings.CutPrefix(ref, git.Heads+"foundry/"); ok && !strings.Contains(name, "/") {
			contents.Branches = append(contents.Branches, name)
		} else if rest, ok := strings.CutPrefix(ref, ownRefs); ok {
			id, _, _ := strings.Cut(rest, "/")
			contents.IDs = append(contents.IDs, id)
		} else if !strings.HasPrefix(ref, "refs/remotes/") {
			contents.UserRefs = append(contents.UserRefs, ref)
		}
	}
	contents.IDs = slices.Compact(contents.IDs)
	return contents, err
}

// Delete removes the mirror. Call it within Exclusively.
func (m *Mirror) Delete() error {
	// In this order, a mirror that is removed halfway reads as one not yet cloned.
	if err := safefs.RemoveIfPresent(m.Path("mirror.json")); err != nil {
		return err
	}
	dir := safefs.Dir(m.Path())
	if err := dir.Rename(filepath.Base(m.WorkDir()), dir, "removed"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return safefs.RemoveAll(m.Path())
}

// FindCheckout finds a worktree by its name alone, for when no state says whose it is.
func FindCheckout(home state.Home, name string) (found Checkout, linked bool, err error) {
	keys, err := home.Names("repos")
	for _, key := range keys {
		checkout := Checkout{Mirror: MirrorOf(home, Source{Key: key, Name: key}), Name: name}
		// Another mirror may still have the records of a kept worktree that the user has deleted.
		if safefs.Dir(checkout.HostGitDir()).Exists(".") && (!linked || found.Kept()) {
			found, linked = checkout, true
		}
	}
	return found, linked, err
}

// Peek is Commit and Tree with nothing fetched. It returns nil if only a fetch could tell.
func (m *Mirror) Peek(ctx context.Context, revision string) (*git.Tree, error) {
	repo := m.Work()
	if m.Source.Local {
		repo = m.Source.User()
	} else if _, whole, err := m.Stored(); !whole {
		return nil, err
	} else if !git.IsObjectID(revision) {
		repo = m.Upstream()
	}
	commit, err := repo.Commit(ctx, revision)
	if err == nil && commit == "" && m.Source.Local {
		err = m.noSuchRevision(revision)
	}
	if commit == "" {
		return nil, err
	}
	return git.ListTree(ctx, repo, commit)
}

// Elsewhere reports whether the worktree of this name lives on in a folder of
// the user's choosing, by their own `git worktree add` or `move`.
func (c Checkout) Elsewhere() bool {
	link, err := safefs.Dir(c.HostGitDir()).ReadFile("gitdir", git.LargestRefFile)
	if err != nil {
		return false
	}
	dir, gitFile := filepath.Split(strings.TrimSuffix(string(link), "\n"))
	return filepath.Clean(dir) != c.Dir() && safefs.Dir(dir).Exists(gitFile)
}

// LastRefs is the source's refs as the last fetch saw them.
func (m *Mirror) LastRefs() (RemoteRefs, error) {
	listing, _, err := m.Stored()
	return listing, err
}

// Has reports whether the mirror exists, and has the commit.
func (m *Mirror) Has(ctx context.Context, commit string) (bool, error) {
	if safefs.IsMissing(m.WorkDir()) || commit == "" {
		return false, nil
	}
	id, err := m.Work().Commit(ctx, commit)
	return id != "", err
}

// Tree lists a commit of the source or of one of its sandboxes.
func (m *Mirror) Tree(ctx context.Context, commit string) (*git.Tree, error) {
	return git.ListTree(ctx, m.Work(), commit)
}
