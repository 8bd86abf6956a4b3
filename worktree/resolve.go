package worktree

import (
	"cmp"
	"context"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
)

// Start returns the revision that branch starts from: its own tip if the source
// has it, else from, else the source's HEAD. It is a commit's id wherever the
// listing can tell.
func (m *Mirror) Start(branch, from string) (string, error) {
	listing := m.Refs
	if id := listing.Branch(branch); id != "" {
		return id, nil
	}
	if other := listing.Clash(branch); other != "" {
		return "", fault.New(fault.Usage, "the branch %q can't exist beside the branch %q of %s", branch, other, m.Source.Name).
			Hint("git stores branches as paths; choose a name that is not a folder of the other")
	}
	if listing.IDs[git.Tags+branch] != "" {
		return "", fault.New(fault.Usage, "%q is a tag of %s, and not a branch", branch, m.Source.Name).Hint("start from it with --from %s, on a branch of another name", branch)
	}
	if from != "" {
		tracked := strings.TrimPrefix(from, "origin/")
		if m.Source.HasOwnOrigin() && tracked != from {
			return cmp.Or(listing.IDs[git.OriginRefs+tracked], from), nil
		}
		return cmp.Or(listing.Branch(from), listing.Branch(tracked), from), nil
	}
	if listing.Head == "" {
		return "", fault.New(fault.NotFound, "the HEAD of %s points at no commit", m.Source.Location).
			Hint("say where to start with --from BRANCH")
	}
	return listing.Head, nil
}

// Commit resolves a revision of the source, and makes sure that the mirror has it.
func (m *Mirror) Commit(ctx context.Context, revision string, transfer git.Transfer) (string, error) {
	if strings.HasPrefix(revision, "-") {
		return "", m.noSuchRevision(revision)
	}
	wanted := revision
	if revision == "HEAD" {
		wanted = m.Refs.Head
	} else if m.Source.Local && !git.IsObjectID(revision) {
		var err error
		if wanted, err = m.Source.User().Commit(ctx, revision); err != nil || wanted == "" {
			return "", cmp.Or(err, m.noSuchRevision(revision))
		}
	}
	id, err := m.Upstream().Commit(ctx, wanted)
	if err != nil || id != "" {
		return id, err
	}
	if !git.IsObjectID(wanted) {
		return "", m.noSuchRevision(revision)
	}
	// No branch reaches it: a detached HEAD, or a pull request's commit.
	err = m.Locked(ctx, transfer.Report, func() error {
		if err := m.download(ctx, transfer, wanted); err != nil {
			return err
		}
		return m.CopyShallow(m.WorkDir())
	})
	if git.GitSaid(err, "not our ref", "unadvertised object", "couldn't find remote ref") {
		return "", m.noSuchRevision(revision)
	}
	if err != nil {
		return "", m.unreadable(err)
	}
	if id, err = m.Upstream().Commit(ctx, wanted); err == nil && id == "" {
		err = m.noSuchRevision(revision)
	}
	return id, err
}

func (m *Mirror) noSuchRevision(revision string) error {
	return fault.New(fault.NotFound, "%s has no branch, tag or commit %q", m.Source.Location, revision).
		Hint("`git ls-remote %s` lists its branches and tags", m.Source.Location)
}
