package push

import (
	"context"
	"errors"
	"io"
	"os"
	"strconv"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// CodeRejected is the code of a push that the remote did not take.
const CodeRejected fault.Code = "push_rejected"

// Proposal is a push that the user may make on a sandbox's behalf.
type Proposal struct {
	Remote string `json:"remote"`
	Branch string `json:"branch"`
	// From is where the remote has the branch; empty if it lacks it.
	From string `json:"from"`
	To   string `json:"to"`
	// Commits counts those that the remote lacks, and Replaces those that the branch would lose.
	Commits  int `json:"commits"`
	Replaces int `json:"replaces"`
	// Violations are what the policy would say if the sandbox pushed this itself.
	Violations []Violation `json:"objections"`
}

// Update returns the move of the branch.
func (p Proposal) Update() Update { return Update{git.Heads + p.Branch, p.From, p.To} }

// PushAsUser pushes a commit of the host's worktree, whatever the policy says,
// unless approve returns an error. The remote's lines go to messages.
func (p Pusher) PushAsUser(
	ctx context.Context, branch, commit string, approve func(Proposal) error, messages io.Writer,
) (err error) {
	remote, log, err := p.refresh(ctx)
	if git.Failed(err) {
		return fault.New(fault.Git, "%s", git.Explain(err)).Hint(worktree.LoginHint, p.Origin.source.Origin)
	}
	if err != nil {
		return err
	}
	g, objects, err := p.Origin.quarantine("outgoing-"+strconv.Itoa(os.Getpid()), p.Origin.mirror.WorkObjects())
	if err != nil {
		return err
	}
	var result Result
	defer func() {
		if err = result.keepAnswer(errors.Join(err, safefs.RemoveAll(objects))); result.Unrecorded != nil {
			p.Origin.transfer.Report.Warn("the remote's answer stands, but could not be recorded: %v",
				result.Unrecorded)
		}
		if reason, ok := result.Rejected[git.Heads+branch]; ok {
			err = fault.New(CodeRejected, "%s did not take %s: %s", p.Origin.source.Origin, branch, reason)
		}
	}()
	proposal := Proposal{Remote: p.Origin.source.Origin, Branch: branch, To: commit, Violations: []Violation{}}
	proposal.From = remote.IDs[git.Heads+branch]
	if proposal.From != commit {
		if err := p.assess(ctx, g, &proposal, remote, log); err != nil {
			return err
		}
	}
	if err := approve(proposal); err != nil || proposal.From == commit {
		return err
	}
	if err := p.uploadLargeFiles(ctx, g, []Update{proposal.Update()}, 0); err != nil {
		return err
	}
	return p.Origin.withLock(ctx, func() error {
		result, err = p.send(ctx, g, remote, Request{Updates: []Update{proposal.Update()}, Messages: messages})
		return err
	})
}

func (p Pusher) assess(
	ctx context.Context, g git.Repo, proposal *Proposal, remote worktree.RemoteRefs, log pushLog,
) (err error) {
	u := proposal.Update()
	if proposal.Commits, err = g.Count(ctx, "--count", u.New, "--not", "--branches", "--tags"); err != nil {
		return err
	}
	if u.Old != "" {
		if proposal.Replaces, err = g.Count(ctx, "--count", u.Old, "^"+u.New); err != nil {
			return err
		}
	}
	size, err := g.Count(ctx, "--disk-usage", "--objects", u.New, "--not", "--branches", "--tags")
	if err != nil {
		return err
	}
	_, err = p.heldLargeFiles(ctx, g, []Update{u}, p.Policy.MaxSize)
	tooLarge := errors.Is(err, git.ErrLFSTooLarge)
	if err != nil && !tooLarge {
		return err
	}
	violations, err := p.checkCommits(ctx, g, u, log)
	if tooLarge || p.Policy.MaxSize > 0 && int64(size) > p.Policy.MaxSize {
		violations = append(violations, p.Policy.tooLarge(u)...)
	}
	proposal.Violations = append(append(proposal.Violations, p.checkRef(u, remote, log)...), violations...)
	return err
}

// NotePush tells the sandbox's git that its origin has branch at commit, as its own push would have.
func NotePush(ctx context.Context, guest git.Guest, branch, commit string) error {
	ctx, cancel := git.WithGuestTimeout(ctx)
	defer cancel()
	g, section := worktree.SandboxGit(guest), "branch."+branch
	if err := g.Run(ctx, "update-ref", "-m", "foundry: pushed from the host", git.Origin+branch, commit); err != nil {
		return err
	}
	if exists, err := g.Succeeds(ctx, "show-ref", "--quiet", "--verify", git.Heads+branch); !exists {
		return err
	}
	if hasUpstream, err := g.Succeeds(ctx, "config", section+".merge"); hasUpstream || err != nil {
		return err
	}
	if err := g.Run(ctx, "config", section+".remote", "origin"); err != nil {
		return err
	}
	return g.Run(ctx, "config", section+".merge", git.Heads+branch)
}
