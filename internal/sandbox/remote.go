package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"foundry/internal/audit"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/worktree"
)

// GitSettings say what a sandbox's git may fetch and push.
type GitSettings struct {
	Push worktree.PushPolicy `json:"push"`
	Read []string            `json:"read,omitempty"`
	// Submodules are those that were filled when the sandbox was made.
	Submodules []worktree.Source `json:"submodules,omitempty"`
	Timeout    config.Duration   `json:"timeout"`
}

func gitSettings(git config.Git) GitSettings {
	return GitSettings{Read: git.Read, Timeout: git.Timeout, Push: worktree.PushPolicy{
		ProtectedBranches: git.ProtectedBranches, UnprotectedBranches: git.UnprotectedBranches,
		ProtectedPaths: git.ProtectedPaths, UnprotectedPaths: git.UnprotectedPaths, MaxSize: int64(git.MaxPushSize),
	}}
}

func (b *Sandbox) reach() worktree.Reach {
	return worktree.Reach{Origin: b.Source, Submodules: b.Settings.Git.Submodules, Read: b.Settings.Git.Read}
}

func (b *Sandbox) transfer() worktree.Transfer {
	return worktree.Transfer{Silence: time.Duration(b.Settings.Git.Timeout), Prompt: b.manager.Prompt, Report: b.manager.Report}
}

// pusher pushes to the Origin of source.
func (b *Sandbox) pusher(source worktree.Source) worktree.Pusher {
	remote := b.Checkout().Remote(source, b.transfer())
	return worktree.Pusher{Origin: remote, Policy: b.Settings.Git.Push, Branch: b.Branch}
}

// noteOrigin speaks up where a plain `git push` doesn't go where the user's own would.
func (p *Plan) noteOrigin() {
	source := p.mirror.Source
	var names []string
	for _, remote := range source.Remotes {
		names = append(names, remote.Name)
	}
	if source.IsOwnOrigin() && len(names) > 0 {
		p.box.manager.Report.Note("in the sandbox, origin is your checkout, which has no remote of that name; "+
			"to push to %s, name it: git push %s HEAD", strings.Join(names, " or "), names[0])
	}
}

// servedGit is a sandbox as its gateway's git server sees it.
type servedGit struct {
	mu  sync.Mutex
	box *Sandbox
}

// current rereads the record until it is whole: the gateway starts before the submodules are known.
func (s *servedGit) current() *Sandbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.box.Phase == Creating {
		if now, err := s.box.manager.read(s.box.Name); err == nil && now.Damage == nil && now.ID == s.box.ID {
			s.box = now
		}
	}
	return s.box
}

func (s *servedGit) Reach() worktree.Reach { return s.current().reach() }

func (s *servedGit) Pusher(source worktree.Source) worktree.Pusher { return s.current().pusher(source) }

func (s *servedGit) Remote(source worktree.Source) *worktree.Remote {
	box := s.current()
	return box.Checkout().Remote(source, box.transfer())
}

// PushRequest is a push that the user makes from the host.
type PushRequest struct {
	// Branch is the remote's; by default the one that the sandbox is on.
	Branch string
	// Approve sees the push before it is made, and stops it with an error.
	Approve func(worktree.Proposal) error
	// Messages gets the lines that the remote prints.
	Messages io.Writer
}

// Push sends the sandbox's commit to its origin as the user, whatever the policy says.
func (b *Sandbox) Push(ctx context.Context, request PushRequest) error {
	standing, err := b.Sync(ctx)
	if err != nil {
		return err
	}
	if standing.State != worktree.InSync {
		return fault.New(fault.Failed, "it isn't clear what to push: %s", standing.Reason).
			Hint("settle that first; `foundry status %s` shows how the two sides stand", b.Name)
	}
	branch := cmp.Or(request.Branch, standing.Branch, b.Branch)
	if err := worktree.CheckBranch(branch); err != nil {
		return err
	}
	var approved worktree.Proposal
	err = b.pusher(b.Source).PushAsUser(ctx, branch, standing.Sandbox, func(proposal worktree.Proposal) error {
		approved = proposal
		return request.Approve(proposal)
	}, request.Messages)
	if err != nil {
		return err
	}
	var unrecorded error
	if approved.From != approved.To {
		unrecorded = audit.Append(b.Path(), audit.Event{Kind: audit.Push, Rule: "foundry push", Detail: approved.Update().String()})
	}
	ctx, cancel := context.WithTimeoutCause(ctx, scriptTimeout, fmt.Errorf("its git gave no answer within %s", scriptTimeout))
	defer cancel()
	if err := errors.Join(unrecorded, worktree.NotePush(ctx, b.Script, branch, standing.Sandbox)); err != nil {
		b.manager.Report.Warn("the push was made, but %s may not know of it until its next fetch: %v", b.Name, err)
	}
	return nil
}
