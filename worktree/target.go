package worktree

import (
	"context"
	"maps"
	"slices"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
)

// MainBranch returns the branch that work usually goes into, or "". The branch that a user's checkout happens to be
// on counts last.
func (r RemoteRefs) MainBranch(source Source) string {
	names := []string{r.Default, "main", "master"}
	if source.Local {
		names = []string{r.OriginDefault, "main", "master", r.Default}
	}
	if at := slices.IndexFunc(names, func(name string) bool { return r.Branch(name) != "" }); at >= 0 {
		return names[at]
	}
	return ""
}

// TargetFor chooses the target branch of a sandbox of which only the first commit is known: the main branch if that
// has the commit, else the only branch besides the sandbox's own that has it, else the main branch after all.
func (m *Mirror) TargetFor(ctx context.Context, base, own string) (string, error) {
	refs, err := m.LastRefs()
	if err != nil {
		return "", err
	}
	main := refs.MainBranch(m.Source)
	holders, err := m.Upstream().Refs(ctx, "--contains", base, git.Heads, git.Origin)
	names := map[string]bool{}
	for ref := range holders {
		names[strings.TrimPrefix(strings.TrimPrefix(ref, git.Heads), git.Origin)] = true
	}
	if !names[main] && refs.Branch(own) != base {
		if delete(names, own); len(names) == 1 {
			return slices.Collect(maps.Keys(names))[0], err
		}
	}
	return main, err
}

// SplitBranch takes a target apart. One that is spelled REMOTE/BRANCH is that remote's alone, and any other is both
// the source's own and its origin's.
func (s Source) SplitBranch(target string) (remote Source, branch string, onlyRemote bool) {
	for _, remote := range s.withRemotes() {
		if branch, ok := strings.CutPrefix(target, remote.RemoteName()+"/"); ok {
			return remote, branch, remote.HasOrigin()
		}
	}
	return s, target, false
}

// Import copies a commit with its history into upstream.git, where sandboxes can read it.
func (m *Mirror) Import(ctx context.Context, tip BranchTip, transfer git.Transfer) error {
	if id, err := m.Upstream().Commit(ctx, tip.Commit); err != nil || id != "" {
		return err
	}
	return m.WithLock(ctx, transfer.Report, func() error {
		if err := transfer.Fetch(ctx, m.Source.WithLogin(m.Upstream()), tip.GitDir, tip.Commit); err != nil {
			return err
		}
		return m.CopyShallow(m.WorkDir())
	})
}

// UserBranch is a branch in one of the user's checkouts.
type UserBranch struct {
	Checkout string `json:"checkout"`
	Branch   string `json:"branch"`
}

// mergeLog is a mirror's merges.json, which names the branches that foundry has merged into, the latest last. For a
// source that is a URL, nothing else tells where the user's clone is.
type mergeLog struct {
	Version int          `json:"version"`
	Into    []UserBranch `json:"into"`
}

const (
	mergesFile      = "merges.json"
	mergeLogVersion = 1
	mostMergedInto  = 20
)

// MergedInto lists the branches that NoteMerge was last told of.
func (m *Mirror) MergedInto() ([]UserBranch, error) {
	log, err := state.ReadJSON[mergeLog](m.Path(mergesFile), mergeLogVersion)
	return log.Into, safefs.IgnoreMissing(err)
}

// NoteMerge records that foundry has merged a sandbox's work into a branch, or has begun to.
func (m *Mirror) NoteMerge(ctx context.Context, into UserBranch) error {
	if into.Branch == "" {
		return nil // a detached HEAD keeps nothing
	}
	return m.WithLock(ctx, nil, func() error {
		all, err := m.MergedInto()
		if err != nil {
			return err
		}
		all = append(slices.DeleteFunc(all, func(other UserBranch) bool { return other == into }), into)
		return state.WriteJSON(m.Path(mergesFile), mergeLog{mergeLogVersion, all[max(0, len(all)-mostMergedInto):]})
	})
}
