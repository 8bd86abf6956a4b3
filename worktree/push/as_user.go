package push

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// CodeRejected is the code of a push that the remote did not take.
const CodeRejected fault.Code = "push_rejected"

// Proposal is a push that the user may make in a sandbox's stead.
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
func (p Pusher) PushAsUser(ctx context.Context, branch, commit string, approve func(Proposal) error, messages io.Writer) (err error) {
	remote, book, err := p.look(ctx)
	if _, fromGit := errors.AsType[*git.Error](err); fromGit {
		return fault.New(fault.Git, "%s", git.Explain(err)).Hint("foundry uses your own git and its logins; check that `git ls-remote %s` works", p.Origin.source.Origin)
	}
	if err != nil {
		return err
	}
	g, objects, err := p.Origin.quarantine("outgoing-"+strconv.Itoa(os.Getpid()), filepath.Join(p.Origin.base.WorkDir(), "objects"))
	if err != nil {
		return err
	}
	var outcome Result
	defer func() {
		if err = outcome.keepAnswer(errors.Join(err, safefs.RemoveAll(objects))); outcome.Unrecorded != nil {
			p.Origin.transfer.Report.Warn("the remote's answer stands, but could not be recorded: %v",
				outcome.Unrecorded)
		}
		if reason, ok := outcome.Rejected[git.Heads+branch]; ok {
			err = fault.New(CodeRejected, "%s did not take %s: %s", p.Origin.source.Origin, branch, reason)
		}
	}()
	proposal := Proposal{Remote: p.Origin.source.Origin, Branch: branch, From: remote.IDs[git.Heads+branch], To: commit, Violations: []Violation{}}
	if proposal.From != commit {
		if err := p.assess(ctx, g, &proposal, remote, book); err != nil {
			return err
		}
	}
	if err := approve(proposal); err != nil || proposal.From == commit {
		return err
	}
	if err := p.uploadLargeFiles(ctx, g, []Update{proposal.Update()}, 0); err != nil {
		return err
	}
	return p.Origin.locked(ctx, func() error {
		outcome, err = p.send(ctx, g, remote, Request{Updates: []Update{proposal.Update()}, Messages: messages})
		return err
	})
}

func (p Pusher) assess(ctx context.Context, g git.Repo, proposal *Proposal, remote worktree.RemoteRefs, book pushLog) (err error) {
	u := proposal.Update()
	measure := func(args ...string) (int, error) {
		out, err := g.Output(ctx, append([]string{"rev-list"}, args...)...)
		if err != nil {
			return 0, err
		}
		return strconv.Atoi(out)
	}
	if proposal.Commits, err = measure("--count", u.New, "--not", "--branches", "--tags"); err != nil {
		return err
	}
	if u.Old != "" {
		if proposal.Replaces, err = measure("--count", u.Old, "^"+u.New); err != nil {
			return err
		}
	}
	size, err := measure("--disk-usage", "--objects", u.New, "--not", "--branches", "--tags")
	if err != nil {
		return err
	}
	_, err = p.heldLargeFiles(ctx, g, []Update{u}, p.Policy.MaxSize)
	tooLarge := errors.Is(err, errLargeFilesTooLarge)
	if err != nil && !tooLarge {
		return err
	}
	objections, err := p.checkCommits(ctx, g, u, book)
	if tooLarge || p.Policy.MaxSize > 0 && int64(size) > p.Policy.MaxSize {
		objections = append(objections, p.Policy.tooLarge(u)...)
	}
	proposal.Violations = append(append(proposal.Violations, p.checkRef(u, remote, book)...), objections...)
	return err
}

// NotePush tells the sandbox's git that its origin has branch at commit, as its own push would have.
func NotePush(ctx context.Context, guest worktree.Guest, branch, commit string) error {
	const script = worktree.GuestGit + `g update-ref -m "foundry: pushed from the host" "refs/remotes/origin/$1" "$2"
if g show-ref --quiet --verify "refs/heads/$1" && ! g config "branch.$1.merge" >/dev/null; then
	g config "branch.$1.remote" origin
	g config "branch.$1.merge" "refs/heads/$1"
fi`
	return guest(ctx, nil, nil, script, branch, commit)
}
