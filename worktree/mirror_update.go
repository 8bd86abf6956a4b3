package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
)

// List sets Refs from the source itself, and changes nothing on disk.
func (m *Mirror) List(ctx context.Context, transfer git.Transfer) error {
	return explainUnreadable(m.Source, updater{m, transfer}.list(ctx, git.Attempts))
}

// Update brings the mirror level with the source. If the network is down and there is an earlier copy, it warns and
// goes on with that.
func (m *Mirror) Update(ctx context.Context, transfer git.Transfer) error {
	last, err := m.LastRefs()
	if err != nil {
		return err
	}
	u, attempts := updater{m, transfer}, git.Attempts
	if !last.empty() {
		attempts--
	}
	if err = u.list(ctx, attempts); err == nil && !last.equal(m.Refs) {
		err = m.WithLock(ctx, transfer.Report, func() error { return u.fetch(ctx) })
	}
	if !last.empty() && git.IsTransient(err) {
		transfer.Report.Warn("%s can't be reached, so the copy fetched earlier is used (%v)", m.Source.Location, err)
		m.Refs, err = last, nil
	}
	if err != nil || !m.Source.Local {
		return explainUnreadable(m.Source, err)
	}
	if m.Settings, err = ReadUserSettings(ctx, m.Source); err != nil {
		return err
	}
	return u.shareSettings(ctx)
}

// explainUnreadable adds the source's name and a hint to a failure of the user's git.
func explainUnreadable(source Source, err error) error {
	if !git.Failed(err) && !git.IsTransient(err) {
		return err
	}
	failure := fault.New(fault.Git, "read %s: %w", source.Location, err)
	switch {
	case source.partial:
		const format = "%s is a partial clone, and lacks objects that a sandbox needs: %w"
		return fault.New(fault.Git, format, source.Location, err).
			Hint("make the sandbox from its origin instead: foundry new %s", source.Origin)
	case git.IsDenied(err):
		return failure.Hint(LoginHint, source.Location)
	case git.IsTransient(err):
		return failure.Hint("check the address and your network, then try again")
	}
	return failure.Hint("check the spelling, and that `git ls-remote %s` works", source.Location)
}

// LoginHint is the format of the hint for a remote that the user's git can't read. It takes the remote's URL.
const LoginHint = "foundry uses your own git and its logins; check that `git ls-remote %s` works"

// updater fills a mirror from its source. Except for list and shareSettings, its methods need the mirror's lock.
type updater struct {
	mirror   *Mirror
	transfer git.Transfer
}

func (u updater) list(ctx context.Context, attempts int) error {
	m := u.mirror
	args := []string{"ls-remote", "--symref", "--", m.Source.Location, "HEAD"}
	for _, namespace := range m.Source.namespaces() {
		args = append(args, namespace+"*")
	}
	out, err := u.transfer.Run(ctx, m.Source.WithLogin(git.Repo{}), attempts, args...)
	if err != nil {
		return err
	}
	if m.Refs = ParseRemoteRefs(out, m.Source); m.Refs.empty() {
		return fault.New(fault.NotFound, "%s has no commits yet", m.Source.Location).
			Hint("a sandbox starts from a commit; `git commit --allow-empty -m Start` makes one")
	}
	return nil
}

// fetch copies what the mirror's Refs name.
func (u updater) fetch(ctx context.Context) (err error) {
	m := u.mirror
	if last, err := m.LastRefs(); err != nil || last.equal(m.Refs) {
		return err // whoever held the lock has just done it
	}
	if m.Exists() {
		u.transfer.Report.Step("Fetching %s", m.Source.Location)
	} else {
		u.transfer.Report.Step("Cloning %s", m.Source.Location)
		defer func() {
			if err != nil && !m.Exists() {
				err = errors.Join(err, safefs.RemoveAll(m.Path()))
			}
		}()
		// Without a work.git, nothing can have borrowed from what an earlier attempt left.
		if err := safefs.RemoveAll(m.Path()); err != nil {
			return err
		}
		if err := git.InitBare(ctx, m.Upstream().Dir, m.Refs.ObjectFormat(), nil); err != nil {
			return err
		}
	}
	var refspecs []string
	for _, namespace := range m.Source.namespaces() {
		refspecs = append(refspecs, "+"+namespace+"*:"+namespace+"*")
		if strings.HasPrefix(namespace, git.Remotes) {
			refspecs = append(refspecs, "^"+namespace+"HEAD")
		}
	}
	if err := u.download(ctx, refspecs...); err != nil {
		return err
	}
	// The source may have moved since it was listed; what arrived is what counts.
	if m.Refs.IDs, err = m.Source.RefsIn(ctx, m.Upstream()); err != nil {
		return err
	}
	m.Refs.Head = cmp.Or(m.Refs.IDs[git.Heads+m.Refs.Default], m.Refs.Head)
	if err := u.refreshWork(ctx); err != nil {
		return fmt.Errorf("prepare the mirror: %w", err)
	}
	return state.WriteJSON(m.Path(mirrorFile), mirrorRecord{mirrorVersion, m.Source, m.Refs})
}

// download fetches into upstream.git.
func (u updater) download(ctx context.Context, refspecs ...string) error {
	source, upstream := u.mirror.Source, u.mirror.Upstream()
	if err := git.RemoveRefLocks(upstream.Dir); err != nil {
		return err
	}
	return u.transfer.Fetch(ctx, source.WithLogin(upstream), source.Location, refspecs...)
}

// refreshWork gives work.git the source's branches and tags, so that the user can name them in a worktree.
func (u updater) refreshWork(ctx context.Context) error {
	m := u.mirror
	if !m.Exists() {
		if err := git.InitBare(ctx, m.WorkDir(), m.Refs.ObjectFormat(), u.prepareWork); err != nil {
			return err
		}
	}
	err := errors.Join(m.CopyShallow(m.WorkDir()), git.RemoveRefLocks(filepath.Join(m.WorkDir(), git.Remotes)),
		git.RemoveRefLocks(filepath.Join(m.WorkDir(), git.Tags)))
	if err != nil {
		return err
	}
	// The source's tags go under a name of their own, to leave the user's tags alone.
	args := []string{
		"fetch", "--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head",
		"--", m.Upstream().Dir, "+" + git.Tags + "*:" + tagRefs + "*",
	}
	for _, namespace := range m.Source.namespaces() {
		if namespace != git.Tags {
			args = append(args, "+"+namespace+"*:"+m.Source.trackedAs(namespace)+"*")
		}
	}
	if err := m.Work().Run(ctx, args...); err != nil {
		return err
	}
	return git.JoinPacks(ctx, m.Work())
}

// prepareWork sets up a new work.git. Its config also governs the user's own git in a worktree, where the files are
// a sandbox's.
func (u updater) prepareWork(gitDir string) error {
	err := git.EditConfig(gitDir, func(c *git.Config) {
		c.Section("core").SetOption("hooksPath", os.DevNull).SetOption("fsmonitor", "false").
			SetOption("sparseCheckout", "false").SetOption("splitIndex", "false").
			SetOption("autocrlf", "false").SetOption("logAllRefUpdates", "true")
		c.Section("submodule").SetOption("recurse", "false")
		git.AddRemote(c, "origin", u.mirror.Source.Origin)
	})
	// git-lfs can't follow a relative path here.
	alternates := []byte(u.mirror.ObjectsDir() + "\n")
	return errors.Join(err, state.WriteFile(filepath.Join(gitDir, "objects", "info", "alternates"), alternates, 0o644))
}
