// Package merge brings a sandbox's commits into the user's own checkout. It runs nothing that those commits bring,
// overwrites nothing that isn't committed, and changes the checkout wholly or not at all, also across a kill.
// It is not an API.
package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/worktree"
	"foundry/worktree/diff"
)

// merger is one merge into the user's checkout.
type merger struct {
	Request
	result Result
	mirror *worktree.Mirror
	user   git.Repo
	name   string // the sandbox's
	// head is the user's commit, tip the sandbox's, and fork the last that they share.
	head, tip, fork string
	// older are the commits at which the sandbox's own work starts.
	older []string
	// bases are all the last that they share.
	bases       []string
	fastForward bool
	included    []string // the files that the user's git config includes
	scratch     string   // the object folder of a dry run
}

func (m *merger) warn(format string, args ...any) {
	m.result.Warnings = append(m.result.Warnings, fmt.Sprintf(format, args...))
}

// Run brings tip into the user's checkout. The sandbox's own work is what the commits older don't reach, and madeFor
// is the branch that it was made with. With conflicts it returns the result, and an error too.
func Run(
	ctx context.Context, c worktree.Checkout, request Request, older []string, tip, madeFor string,
) (Result, error) {
	m := &merger{Request: request, mirror: c.Mirror, name: c.Name, older: older, tip: tip}
	m.result = Result{Conflicts: []string{}, Warnings: []string{}, DryRun: request.DryRun}
	err := m.prepare(ctx)
	if err == nil {
		err = m.warnOfSurprises(ctx)
	}
	if err == nil {
		err = m.bringLFSObjects(ctx, worktree.LFSStore(c))
	}
	switch {
	case err != nil:
	case request.BranchOnly:
		err = m.makeBranch(ctx, madeFor, c.HostBranch())
	case len(m.result.Commits) == 0:
		m.result.Result, m.result.Commit = UpToDate, m.head
	default:
		err = m.merge(ctx)
	}
	if m.scratch != "" {
		err = errors.Join(err, safefs.RemoveAll(m.scratch))
	}
	return m.result, err
}

// prepare fetches the commits, and works out what they bring. It changes no ref and no file.
func (m *merger) prepare(ctx context.Context) error {
	const hint = "run `foundry merge %s` in your checkout of %s"
	source, err := worktree.InspectPath(ctx, m.Dir)
	if fault.CodeOf(err) == fault.NotFound || err == nil && !source.Local {
		return fault.New(fault.NotFound, "%s is not in a git checkout", m.Dir).Hint(hint, m.name, m.mirror.Source.Name)
	} else if err != nil {
		return err
	}
	m.user, m.result.Checkout = source.Git(), source.Location
	m.user.Terminal = true
	if m.head, m.result.Branch, err = position(ctx, m.user); err != nil {
		return err
	}
	if m.DryRun {
		if err := m.divertObjects(ctx); err != nil {
			return err
		}
	}
	err = m.user.WithConfig("protocol.version=2", "protocol.file.allow=always").Run(ctx, "fetch", "--quiet",
		"--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head", "--", m.mirror.WorkDir(), m.tip)
	var bases string
	if err == nil && m.head != "" {
		bases, err = m.user.Find(ctx, "merge-base", "--all", m.head, m.tip)
	}
	if err != nil {
		return err
	}
	if m.bases = strings.Fields(bases); len(m.bases) == 0 {
		return fault.New(fault.Refused, "%s shares no history with %s", source.Location, m.name).
			Hint(hint, m.name, m.mirror.Source.Name)
	}
	m.fork = m.bases[0]
	if m.result.Commits, err = diff.Log(ctx, m.user, m.head, m.tip); err != nil {
		return err
	}
	if err := m.skipOthers(ctx); err != nil {
		return err
	}
	if err := m.leaveOutPrivate(ctx); err != nil {
		return err
	}
	if m.result.Diff, err = diff.Trees(ctx, m.user, m.fork, m.tip, diff.NoPatch); err != nil {
		return err
	}
	m.result.Risks, err = m.result.FindRisks(ctx, m.user)
	return err
}

// warnOfSurprises names what comes along that `diff` doesn't show, and what it shows that doesn't come.
func (m *merger) warnOfSurprises(ctx context.Context) error {
	// One that the checkout lacks even now is not in the history of the tip.
	args := slices.Concat([]string{"--count", "--ignore-missing", m.tip, "--not", m.head}, m.older, []string{"--"})
	own, err := m.user.Count(ctx, args...)
	if err != nil {
		return err
	}
	if others := len(m.result.Commits) - own; others > 0 {
		m.warn("%d of these commits are older than %s: it builds on %.10s, which your branch lacks",
			others, m.name, m.older[0])
	}
	for _, file := range m.result.Files {
		if file.Now.Mode == git.ModeGitlink {
			m.warn("only the pointer of the submodule %s arrives: commits made in it stay in the sandbox", file.Path)
		}
	}
	return nil
}

func (m *merger) makeBranch(ctx context.Context, candidates ...string) error {
	if m.Branch != "" {
		if err := git.CheckBranch(m.Branch); err != nil {
			return err
		}
		candidates = []string{m.Branch}
	}
	for _, branch := range candidates {
		at, err := m.user.Commit(ctx, git.Heads+branch)
		if err == nil && at == "" && m.DryRun {
			at = m.tip
		} else if err == nil && at == "" {
			// In a session of its own, git can remove its lock even if foundry's process group is killed.
			m.user.Terminal = false
			at, err = m.tip, m.user.Run(ctx, "branch", "--no-track", "--", branch, m.tip)
		}
		if err != nil {
			return err
		}
		if at == m.tip {
			m.result.Result, m.result.Branch, m.result.Commit = Branched, branch, at
			return nil
		}
	}
	return fault.New(fault.Exists, "your checkout already has a branch %s", candidates[len(candidates)-1]).
		Hint("name another: `foundry merge %s --branch BRANCH`", m.name)
}

// position returns HEAD's commit and branch, either of which may be empty.
func position(ctx context.Context, g git.Repo) (commit, branch string, err error) {
	if commit, err = g.Commit(ctx, "HEAD"); err == nil {
		branch, err = g.Output(ctx, "branch", "--show-current")
	}
	return commit, branch, err
}

// merge changes the checkout, wholly or not at all. See intent.
func (m *merger) merge(ctx context.Context) error {
	if err := m.disableFilters(ctx); err != nil {
		return err
	}
	if err := m.obeyConfig(ctx); err != nil {
		return err
	}
	// A split index would share a file with the draft's, which git could expire.
	m.user = m.user.WithConfig("core.splitIndex=false")
	p, err := m.begin(ctx)
	if err != nil {
		return err
	}
	var plan *mergePlan
	if err = crashpoint.At("merge.recorded"); err == nil {
		plan, err = m.plan(ctx, p)
	}
	if m.DryRun {
		return m.foresee(plan, errors.Join(err, p.end(ctx)))
	}
	empty := err == nil && plan.Commit == m.head
	if err == nil && !empty {
		p.Plan = plan
		err = p.apply(ctx, m.user)
	}
	err = errors.Join(err, p.end(ctx))
	switch outcome := p.Outcome; {
	case outcome == nil:
		return fault.New(fault.Git, "the merge stopped halfway: %w", err).
			Hint("the next foundry command finishes or undoes it")
	case outcome.Finished:
		if err != nil {
			m.warn("the merge is made, but: %v", err)
		}
		return m.describe(ctx, plan)
	case empty:
		m.result.Result, m.result.Commit = UpToDate, m.head
		return err
	case err == nil:
		err = m.headMoved()
	case ctx.Err() != nil:
		err = fmt.Errorf("%w; the merge is undone", err)
	}
	if kept := p.Outcome.Kept; len(kept) > 0 {
		const format = "%w; you have just changed %s, which may still hold its changes"
		return fmt.Errorf(format, err, safefs.AbridgeList(kept))
	}
	return err
}

func (m *merger) headMoved() error {
	return fault.New(fault.Refused, "HEAD has just moved in %s, so nothing is merged", m.result.Checkout).
		Hint("run `foundry merge %s` again", m.name)
}

// describe fills in the result of a merge that has been made.
func (m *merger) describe(ctx context.Context, plan *mergePlan) error {
	if plan.Commit == "" {
		return m.explainConflicts(ctx)
	}
	m.result.Result, m.result.Commit = m.kind(), plan.Commit
	return nil
}

// kind is the result of a merge that brings something, and has no conflicts.
func (m *merger) kind() Kind {
	switch {
	case m.Squash:
		return Squashed
	case m.fastForward:
		return FastForward
	}
	return MergeCommit
}

func (m *merger) explainConflicts(ctx context.Context) error {
	m.result.Result, m.result.Commit = Conflicted, m.head
	// If the user has turned it on, this notes the conflicts, and resolves those that they have resolved before.
	m.user.Terminal = false
	if err := m.user.Run(context.WithoutCancel(ctx), "rerere", "--no-rerere-autoupdate"); err != nil {
		m.warn("%v", err)
	}
	abort := "git merge --abort"
	if m.Squash {
		abort = "git reset --merge"
	}
	return fault.New(CodeConflict, "the merge has conflicts in %s", safefs.AbridgeList(m.result.Conflicts)).
		Hint("resolve them and `git commit`, or give up with `%s`", abort)
}
