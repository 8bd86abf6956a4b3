package review

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"foundry/internal/audit"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/pullrequest"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/worktree"
	"foundry/worktree/push"
)

// PushRequest is a push that the user makes from the host.
type PushRequest struct {
	// Branch is the remote's; by default the one that the sandbox is on.
	Branch string
	// PullRequest asks for one, unless the branch has one that is open.
	PullRequest bool
	// DryRun only works out what would happen.
	DryRun bool
	// LastSynced takes the last synced commit of a sandbox whose volumes are out of reach.
	LastSynced bool
	// Approve sees the push before it is made, and stops it with an error.
	Approve func(push.Proposal) error
	// Messages gets the lines that the remote prints.
	Messages io.Writer
}

// PushResult describes a push. Its JSON is a contract.
type PushResult struct {
	push.Proposal
	Pushed      bool                     `json:"pushed"`
	PullRequest *pullrequest.PullRequest `json:"pull_request,omitempty"`
	// Opened says that this push has opened the pull request.
	Opened bool `json:"pull_request_opened,omitempty"`
}

// Push sends the sandbox's commit to its origin as the user, whatever the policy says. What is known to stand in the
// way of a pull request stops it first.
func Push(ctx context.Context, box *record.Sandbox, request PushRequest) (result PushResult, err error) {
	synced, stale, err := syncOrLast(ctx, box, request.LastSynced)
	if err != nil {
		return result, err
	} else if stale != "" {
		box.Host.Report.Warn("%s", stale)
	}
	if synced.State != worktree.InSync {
		return result, fault.New(fault.Failed, "it isn't clear what to push: %s", synced.Reason).
			Hint("resolve that first; `foundry status %s` shows how the two sides stand", box.Name)
	}
	request.Branch = cmp.Or(request.Branch, synced.Branch, box.Branch)
	if err := git.CheckBranch(request.Branch); err != nil {
		return result, err
	}
	if !request.PullRequest {
		return pushCommit(ctx, box, request, synced.Sandbox)
	}
	proposal, err := proposePullRequest(ctx, box, request.Branch, synced.Sandbox)
	if err != nil {
		return result, err
	}
	result, err = pushCommit(ctx, box, request, synced.Sandbox)
	if result.PullRequest = &proposal.PullRequest; err != nil || request.DryRun {
		return result, err
	}
	if result.Opened = proposal.URL == ""; result.Opened {
		if err := proposal.Open(ctx); err != nil {
			return result, fault.New(pullrequest.CodeFailed, "%s is pushed, but opening its pull request failed: %w",
				request.Branch, err).Hint("the same command tries again, and opens no second one")
		}
	}
	if err := record.SavePullRequest(box, proposal.PullRequest); err != nil {
		box.Host.Report.Warn("`foundry status` won't show the pull request: %v", err)
	}
	return result, nil
}

func pushCommit(ctx context.Context, box *record.Sandbox, request PushRequest, commit string) (PushResult, error) {
	var result PushResult
	onlyShown := errors.New("dry run")
	err := record.Pusher(box, box.Source).PushAsUser(ctx, request.Branch, commit, func(proposal push.Proposal) error {
		if result.Proposal = proposal; request.DryRun {
			return onlyShown
		}
		return request.Approve(proposal)
	}, request.Messages)
	if err != nil {
		return result, fault.OnlyIf(!errors.Is(err, onlyShown), err)
	}
	var unrecorded error
	if result.Pushed = result.From != result.To; result.Pushed {
		event := audit.Event{Kind: audit.Push, Rule: "foundry push", Detail: result.Update().String()}
		unrecorded = audit.Append(box.Path(), event)
	}
	inside := sandbox.OpenGit(box)
	err = errors.Join(unrecorded, push.NotePush(ctx, inside, request.Branch, commit), inside.Close())
	if err != nil {
		box.Host.Report.Warn("the push was made, but %s may not know of it until its next fetch: %v", box.Name, err)
	}
	return result, nil
}

func proposePullRequest(ctx context.Context, box *record.Sandbox, branch, tip string) (pullrequest.Proposal, error) {
	position, err := sandbox.PositionOf(ctx, box, tip)
	if err != nil {
		return pullrequest.Proposal{}, err
	}
	args := []string{"log", "--reverse", "--topo-order", "--no-merges", "--format=%B%x00", tip, "--not"}
	out, err := box.Checkout().Mirror.Work().Output(ctx, slices.Concat(args, position.MergeBases, []string{"--"})...)
	if err != nil {
		return pullrequest.Proposal{}, err
	}
	messages := git.Fields(out)
	for i, message := range messages {
		messages[i] = strings.TrimSpace(message)
	}
	_, target, _ := box.Source.SplitBranch(position.Target)
	return pullrequest.Propose(ctx, box.Source, branch, target, messages)
}
