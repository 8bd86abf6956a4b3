package worktree

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"foundry/internal/fault"
)

// CheckBranch refuses what git would not take as a branch's name.
func CheckBranch(name string) error {
	if name == "HEAD" || name == "@" || strings.HasPrefix(name, "-") || plumbing.NewBranchReferenceName(name).Validate() != nil {
		return fault.New(fault.Usage, "%q is not a valid branch name", name).
			Hint("a branch name has no spaces, no `..`, none of ~^:?*[\\ and no leading dash")
	}
	return nil
}

// Start returns the revision that branch starts from: its own tip if the source
// has it, else from, else the source's HEAD. It is a commit's id wherever the
// listing can tell.
func (m *Mirror) Start(branch, from string) (string, error) {
	listing := m.Listing
	if id := listing.Branch(branch); id != "" {
		return id, nil
	}
	if other := listing.Clash(branch); other != "" {
		return "", fault.New(fault.Usage, "the branch %q can't exist beside the branch %q of %s", branch, other, m.Source.Name).
			Hint("git stores branches as paths; choose a name that is not a folder of the other")
	}
	if listing.Refs[tags+branch] != "" {
		return "", fault.New(fault.Usage, "%q is a tag of %s, and not a branch", branch, m.Source.Name).Hint("start from it with --from %s, on a branch of another name", branch)
	}
	if from != "" {
		tracked := strings.TrimPrefix(from, "origin/")
		if m.Source.hasOwnOrigin() && tracked != from {
			return cmp.Or(listing.Refs[originRefs+tracked], from), nil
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
func (m *Mirror) Commit(ctx context.Context, revision string, transfer Transfer) (string, error) {
	if strings.HasPrefix(revision, "-") {
		return "", m.noSuchRevision(revision)
	}
	wanted := revision
	if revision == "HEAD" {
		wanted = m.Listing.Head
	} else if m.Source.Local && !isObjectID(revision) {
		var err error
		if wanted, err = m.Source.user().commit(ctx, revision); err != nil || wanted == "" {
			return "", cmp.Or(err, m.noSuchRevision(revision))
		}
	}
	id, err := m.upstream().commit(ctx, wanted)
	if err != nil || id != "" {
		return id, err
	}
	if !isObjectID(wanted) {
		return "", m.noSuchRevision(revision)
	}
	// No branch reaches it: a detached HEAD, or a pull request's commit.
	err = m.locked(ctx, transfer.Report, func() error {
		if err := m.download(ctx, transfer, wanted); err != nil {
			return err
		}
		return m.copyShallow(m.WorkDir())
	})
	if gitSaid(err, "not our ref", "unadvertised object", "couldn't find remote ref") {
		return "", m.noSuchRevision(revision)
	}
	if err != nil {
		return "", m.unreadable(err)
	}
	if id, err = m.upstream().commit(ctx, wanted); err == nil && id == "" {
		err = m.noSuchRevision(revision)
	}
	return id, err
}

func (m *Mirror) noSuchRevision(revision string) error {
	return fault.New(fault.NotFound, "%s has no branch, tag or commit %q", m.Source.Location, revision).
		Hint("`git ls-remote %s` lists its branches and tags", m.Source.Location)
}
