package review

import (
	"cmp"
	"context"
	"errors"
	"io"

	"foundry/internal/audit"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/worktree"
	"foundry/worktree/push"
)

// PushRequest is a push that the user makes from the host.
type PushRequest struct {
	// Branch is the remote's; by default the one that the sandbox is on.
	Branch string
	// Approve sees the push before it is made, and stops it with an error.
	Approve func(push.Proposal) error
	// Messages gets the lines that the remote prints.
	Messages io.Writer
}

// Push sends the sandbox's commit to its origin as the user, whatever the policy says.
func Push(ctx context.Context, box *record.Sandbox, request PushRequest) error {
	synced, err := sandbox.Sync(ctx, box)
	if err != nil {
		return err
	}
	if synced.State != worktree.InSync {
		return fault.New(fault.Failed, "it isn't clear what to push: %s", synced.Reason).
			Hint("settle that first; `foundry status %s` shows how the two sides stand", box.Name)
	}
	branch := cmp.Or(request.Branch, synced.Branch, box.Branch)
	if err := git.CheckBranch(branch); err != nil {
		return err
	}
	var approved push.Proposal
	err = record.Pusher(box, box.Source).PushAsUser(ctx, branch, synced.Sandbox, func(proposal push.Proposal) error {
		approved = proposal
		return request.Approve(proposal)
	}, request.Messages)
	if err != nil {
		return err
	}
	var unrecorded error
	if approved.From != approved.To {
		event := audit.Event{Kind: audit.Push, Rule: "foundry push", Detail: approved.Update().String()}
		unrecorded = audit.Append(box.Path(), event)
	}
	inside := sandbox.OpenGit(box)
	err = errors.Join(unrecorded, push.NotePush(ctx, inside, branch, synced.Sandbox), inside.Close())
	if err != nil {
		box.Host.Report.Warn("the push was made, but %s may not know of it until its next fetch: %v", box.Name, err)
	}
	return nil
}
