package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/progress"
	"foundry/internal/safefs"
	"foundry/state"
)

// Mirror is foundry's copy of one source. upstream.git holds what the source's
// branches and tags reach, and sandboxes read its objects. work.git borrows
// those, owns the worktrees, and is never shown to a sandbox. Git never prunes
// either, since others borrow from them and saved work points into them. A purge
// removes only what sandboxes sent to work.git, and nothing else uses.
type Mirror struct {
	Source Source
	// Refs is set by Update.
	Refs RemoteRefs
	// settings are those of the user's git in a local source that a sandbox takes over. Update sets them.
	settings map[string]string
	Home     state.Home
}

// mirrorRecord is mirror.json. It is written last, so it marks a whole mirror.
type mirrorRecord struct {
	Version int        `json:"version"`
	Source  Source     `json:"source"`
	Listing RemoteRefs `json:"listing"`
}

const mirrorVersion = 1

// MirrorOf returns the mirror of source, which need not exist yet.
func MirrorOf(home state.Home, source Source) *Mirror { return &Mirror{Source: source, Home: home} }

func (m *Mirror) Path(parts ...string) string {
	return filepath.Join(append([]string{m.Home.Repo(m.Source.Key)}, parts...)...)
}

// ObjectsDir is the folder that sandboxes mount read-only.
func (m *Mirror) ObjectsDir() string { return m.Path("upstream.git", "objects") }

// WorkDir is the git directory that owns the worktrees.
func (m *Mirror) WorkDir() string { return m.Path("work.git") }

func (m *Mirror) Upstream() git.Repo { return git.Repo{Dir: m.Path("upstream.git")} }

func (m *Mirror) Work() git.Repo { return git.Repo{Dir: m.WorkDir()} }

// Locked runs change while no other process changes the mirror.
func (m *Mirror) Locked(ctx context.Context, report progress.Reporter, change func() error) error {
	lock, err := state.Acquire(ctx, m.Home.Lock("repo", m.Source.Key), report.Waiting("another foundry that is working on the mirror of "+m.Source.Name))
	if err != nil {
		return err
	}
	return errors.Join(change(), lock.Unlock())
}

// Stored returns the listing of the last whole update, if there was one.
func (m *Mirror) Stored() (RemoteRefs, bool, error) {
	record, err := state.ReadJSON[mirrorRecord](m.Path("mirror.json"), mirrorVersion)
	if errors.Is(err, fs.ErrNotExist) || err != nil && fault.CodeOf(err) == state.CodeDamaged {
		return RemoteRefs{}, false, nil
	}
	return record.Listing, err == nil, err
}

// List sets Listing from the source itself, and changes nothing on disk.
func (m *Mirror) List(ctx context.Context, transfer git.Transfer) error {
	return m.unreadable(m.list(ctx, transfer, git.TransferAttempts))
}

func (m *Mirror) list(ctx context.Context, transfer git.Transfer, attempts int) error {
	args := []string{"ls-remote", "--symref", "--", m.Source.Location, "HEAD"}
	for _, namespace := range m.Source.namespaces() {
		args = append(args, namespace+"*")
	}
	out, err := transfer.Retry(ctx, m.Source.Authorized(git.Repo{}), attempts, args...)
	if err != nil {
		return err
	}
	m.Refs = ParseListing(out, m.Source)
	if len(m.Refs.IDs) == 0 && m.Refs.Head == "" {
		return fault.New(fault.NotFound, "%s has no commits yet", m.Source.Location).
			Hint("a sandbox starts from a commit; `git commit --allow-empty -m Start` makes one")
	}
	return nil
}

// Update brings the mirror level with the source. If the network is down and
// there is an earlier copy, it warns and goes on with that.
func (m *Mirror) Update(ctx context.Context, transfer git.Transfer) error {
	stored, whole, err := m.Stored()
	if err != nil {
		return err
	}
	attempts := git.TransferAttempts
	if whole {
		attempts--
	}
	err = m.list(ctx, transfer, attempts)
	if err == nil && (!whole || !stored.equal(m.Refs)) {
		err = m.Locked(ctx, transfer.Report, func() error { return m.fetch(ctx, transfer) })
	}
	if whole && git.IsTransient(err) {
		transfer.Report.Warn("%s can't be reached, so the copy fetched earlier is used (%v)", m.Source.Location, err)
		m.Refs, err = stored, nil
	}
	if err != nil || !m.Source.Local {
		return m.unreadable(err)
	}
	if err := m.ReadSettings(ctx); err != nil {
		return err
	}
	return m.shareSettings(ctx, transfer.Report)
}

func (m *Mirror) unreadable(err error) error {
	if _, fromGit := errors.AsType[*git.Error](err); !fromGit && !errors.Is(err, git.ErrSilent) {
		return err
	}
	failure := fault.New(fault.Git, "read %s: %w", m.Source.Location, err)
	switch {
	case m.Source.partial:
		return fault.New(fault.Git, "%s is a partial clone, and lacks objects that a sandbox needs: %w", m.Source.Location, err).
			Hint("make the sandbox from its origin instead: foundry new %s", m.Source.Origin)
	case git.IsDenied(err):
		return failure.Hint("foundry uses your own git and its logins; check that `git ls-remote %s` works", m.Source.Location)
	case git.IsTransient(err):
		return failure.Hint("check the address and your network, then try again")
	}
	return failure.Hint("check the spelling, and that `git ls-remote %s` works", m.Source.Location)
}

// fetch copies what Listing names. The caller holds the lock.
func (m *Mirror) fetch(ctx context.Context, transfer git.Transfer) (err error) {
	stored, whole, err := m.Stored()
	if err != nil || whole && stored.equal(m.Refs) {
		return err // whoever held the lock has just done it
	}
	if safefs.IsMissing(m.WorkDir()) {
		transfer.Report.Step("Cloning %s", m.Source.Location)
		defer func() {
			if err != nil && safefs.IsMissing(m.WorkDir()) {
				err = errors.Join(err, safefs.RemoveAll(m.Path()))
			}
		}()
		if err := m.initUpstream(ctx); err != nil {
			return err
		}
	} else {
		transfer.Report.Step("Fetching %s", m.Source.Location)
	}
	var refspecs []string
	for _, namespace := range m.Source.namespaces() {
		refspecs = append(refspecs, "+"+namespace+"*:"+namespace+"*")
		if strings.HasPrefix(namespace, git.Remotes) {
			refspecs = append(refspecs, "^"+namespace+"HEAD")
		}
	}
	if err := m.download(ctx, transfer, refspecs...); err != nil {
		return err
	}
	// The source may have moved since it was listed; what arrived is what counts.
	refs, err := m.Upstream().Output(ctx, "for-each-ref", "--format=%(objectname)%09%(refname)")
	if err != nil {
		return err
	}
	m.Refs.IDs = ParseListing(refs, m.Source).IDs
	if id, ok := m.Refs.IDs[git.Heads+m.Refs.Default]; ok {
		m.Refs.Head = id
	}
	if err := m.refreshWork(ctx); err != nil {
		return fmt.Errorf("prepare the mirror: %w", err)
	}
	return state.WriteJSON(m.Path("mirror.json"), mirrorRecord{mirrorVersion, m.Source, m.Refs})
}

// download fetches into upstream.git. The caller holds the lock.
func (m *Mirror) download(ctx context.Context, transfer git.Transfer, refspecs ...string) error {
	if err := git.RemoveRefLocks(m.Upstream().Dir); err != nil {
		return err
	}
	// Only a fetch that keeps its pack reports progress while a large object arrives.
	g := m.Source.Authorized(m.Upstream()).WithConfig("fetch.unpackLimit=1", "fetch.pruneTags=false", "fetch.writeCommitGraph=false")
	args := []string{"fetch", "--progress", "--prune", "--no-tags", "--update-shallow", "--no-recurse-submodules", "--no-write-fetch-head", "--", m.Source.Location}
	if _, err := transfer.Retry(ctx, g, git.TransferAttempts, append(args, refspecs...)...); err != nil {
		return err
	}
	return Consolidate(ctx, m.Upstream())
}
