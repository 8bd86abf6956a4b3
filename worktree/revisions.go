package worktree

import (
	"cmp"
	"context"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
)

// Start returns the revision that branch starts from: its own tip if the source has it, else from, else the source's
// HEAD. It is a commit's id wherever the list of refs can tell.
func (m *Mirror) Start(branch, from string) (string, error) {
	refs, source := m.Refs, m.Source
	if id := refs.Branch(branch); id != "" {
		return id, nil
	}
	if other := refs.Clash(branch); other != "" {
		const format = "the branch %q can't exist beside the branch %q of %s"
		return "", fault.New(fault.Usage, format, branch, other, source.Name).
			Hint("git stores branches as paths; choose a name that is not a folder of the other")
	}
	switch tracked, onOrigin := strings.CutPrefix(from, "origin/"); {
	case refs.IDs[git.Tags+branch] != "":
		return "", fault.New(fault.Usage, "%q is a tag of %s, and not a branch", branch, source.Name).
			Hint("start from it with --from %s, on a branch of another name", branch)
	case onOrigin && source.HasOrigin():
		return cmp.Or(refs.IDs[git.Origin+tracked], from), nil
	case from != "":
		return cmp.Or(refs.Branch(from), refs.Branch(tracked), from), nil
	case refs.Head == "":
		return "", fault.New(fault.NotFound, "the HEAD of %s points at no commit", source.Location).
			Hint("say where to start with --from BRANCH")
	}
	return refs.Head, nil
}

// Commit resolves a revision of the source, and makes sure that the mirror has it.
func (m *Mirror) Commit(ctx context.Context, revision string, transfer git.Transfer) (id string, err error) {
	wanted, notFound := revision, noSuchRevision(m.Source, revision)
	switch {
	case strings.HasPrefix(revision, "-"):
		return "", notFound
	case revision == "HEAD":
		wanted = m.Refs.Head
	case m.Source.Local && !git.IsObjectID(revision):
		if wanted, err = m.Source.Git().Commit(ctx, revision); wanted == "" {
			return "", cmp.Or(err, notFound)
		}
	}
	if id, err = m.Upstream().Commit(ctx, wanted); err != nil || id != "" {
		return id, err
	}
	if !git.IsObjectID(wanted) {
		return "", notFound
	}
	// No branch reaches it: a detached HEAD, or a pull request's commit.
	err = m.WithLock(ctx, transfer.Report, func() error {
		if err := (updater{m, transfer}).download(ctx, wanted); err != nil {
			return err
		}
		return m.CopyShallow(m.WorkDir())
	})
	if git.Said(err, "not our ref", "unadvertised object", "couldn't find remote ref") {
		return "", notFound
	} else if err != nil {
		return "", explainUnreadable(m.Source, err)
	}
	if id, err = m.Upstream().Commit(ctx, wanted); id == "" {
		return "", cmp.Or(err, notFound)
	}
	return id, err
}

// Peek is Commit and Tree with nothing fetched. It returns nil if only a fetch could tell.
func (m *Mirror) Peek(ctx context.Context, revision string) (*git.Tree, error) {
	repo := m.Work()
	if m.Source.Local {
		repo = m.Source.Git()
	} else if last, err := m.LastRefs(); err != nil || last.empty() {
		return nil, err
	} else if !git.IsObjectID(revision) {
		repo = m.Upstream()
	}
	commit, err := repo.Commit(ctx, revision)
	if err == nil && commit == "" && m.Source.Local {
		err = noSuchRevision(m.Source, revision)
	}
	if commit == "" {
		return nil, err
	}
	return repo.Tree(ctx, commit)
}

func noSuchRevision(source Source, revision string) error {
	return fault.New(fault.NotFound, "%s has no branch, tag or commit %q", source.Location, revision).
		Hint("`git ls-remote %s` lists its branches and tags", source.Location)
}
