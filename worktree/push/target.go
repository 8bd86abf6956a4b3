package push

import (
	"context"
	"slices"
	"strings"

	"foundry/worktree"
)

// Dir is the git directory of the copy, which exists from the sandbox's first fetch or push on.
func (r *Remote) Dir() string { return r.dir }

// noteTargetPush keeps a sandbox from pushing its commits out of its review. It may create its target where only the
// user has that, but the remote's branch then no longer counts, unless the user has opened it to sandboxes by name.
func (p Pusher) noteTargetPush(ctx context.Context, updates []Update) error {
	mirror := p.Origin.mirror
	if mirror == nil {
		return nil
	}
	source, branch, _ := mirror.Source.SplitBranch(p.Target)
	moves := slices.ContainsFunc(updates, func(u Update) bool { return strings.EqualFold(u.branch(), branch) })
	if !moves || source.Origin != p.Origin.source.Origin || matchesAny(p.Policy.UnprotectedBranches, branch) {
		return nil
	}
	return mirror.NoteTargetPush(ctx, worktree.TargetPush{Target: p.Target, Base: p.Base})
}

// HasCreated reports whether a push of the sandbox's has made a branch on the remote, or may have.
func (p Pusher) HasCreated(branch string) (bool, error) {
	log, err := readLog(p.logPath())
	return log.Branches[branch].Created || log.Attempts[branch].Created, err
}
