package commands

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/review"
	"foundry/worktree/push"
)

type pushOptions struct {
	branch             string
	force, yes, dryRun bool
}

func pushCommand(env *Env) *cli.Command {
	var opts pushOptions
	return &cli.Command{
		Name: "push", ArgsUsage: "NAME [flags]", Usage: "Push a sandbox's commits with your own git login",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags: []cli.Flag{
			textFlag(&opts.branch, "branch", "push to `BRANCH`, instead of the branch that the sandbox is on"),
			toggle(&opts.force, "force", "replace commits that the remote's branch has and the sandbox lacks"),
			toggle(&opts.yes, "yes,y", "push what the policy would have refused, without asking"),
			toggle(&opts.dryRun, "dry-run", "only say what would be pushed"),
			env.jsonFlag(),
		},
		Action: env.action(1, 1, onSandbox(opts.run)),
	}
}

type pushResult struct {
	push.Proposal
	Pushed bool `json:"pushed"`
}

func (opts *pushOptions) run(ctx context.Context, env *Env, box *record.Sandbox) error {
	var result pushResult
	onlyShown := errors.New("dry run")
	request := review.PushRequest{Branch: opts.branch, Messages: remoteMessages{env}}
	request.Approve = func(proposal push.Proposal) error {
		if result.Proposal = proposal; opts.dryRun {
			return onlyShown
		}
		return opts.approve(ctx, env, proposal)
	}
	err := review.Push(ctx, box, request)
	if err != nil && !errors.Is(err, onlyShown) {
		return err
	}
	result.Pushed = !opts.dryRun && result.From != result.To
	switch {
	case env.JSON:
		env.printer.JSON(result)
	case result.From == result.To:
		env.printer.Resultf("%s already has %s at %.10s", result.Remote, result.Branch, result.To)
	case opts.dryRun:
		env.printer.Resultf("Would push %s", describePush(result.Proposal))
		for _, violation := range result.Violations {
			env.printer.Resultf("The policy would refuse: %s", violation.Message)
		}
	default:
		env.printer.Resultf("Pushed %s", describePush(result.Proposal))
	}
	return nil
}

func (opts *pushOptions) approve(ctx context.Context, env *Env, proposal push.Proposal) error {
	for _, violation := range proposal.Violations {
		env.printer.Sayf("The policy would refuse: %s", violation.Message)
	}
	if proposal.Replaces > 0 && !opts.force {
		commits := plural(proposal.Replaces, "commit")
		return fault.New(push.CodeRejected, "the remote's %s has %s that the sandbox lacks", proposal.Branch, commits).
			Hint("run `git pull` in the sandbox, or replace them with --force")
	}
	if len(proposal.Violations) == 0 {
		return nil
	}
	return env.prompter.Confirm(ctx, opts.yes, "override the policy and push "+describePush(proposal))
}

func describePush(p push.Proposal) string {
	text := fmt.Sprintf("%s (%.10s, %s) to %s", p.Branch, p.To, plural(p.Commits, "new commit"), p.Remote)
	if p.Replaces > 0 {
		text += ", replacing " + plural(p.Replaces, "commit")
	}
	return text
}

// remoteMessages shows a remote's lines, each of which comes in one write.
type remoteMessages struct{ env *Env }

func (r remoteMessages) Write(line []byte) (int, error) {
	r.env.printer.Sayf("remote: %s", strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}
