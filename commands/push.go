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

func pushCommand(env *Env) *command {
	var opts pushOptions
	return &command{
		name: "push", group: groupWork, summary: "Push a sandbox's commits from the host, as you",
		usage: "NAME [flags]", least: 1, most: 1, json: true,
		details: "push sends the commit that the sandbox is on to its origin, with your own git and logins, also if the sandbox is stopped. " +
			"The push policy doesn't bind you: push shows what it would have refused, and asks. Uncommitted changes are not pushed, and no hook runs.",
		examples: []string{
			"foundry push login", "foundry push login --dry-run  # what would the policy say?",
			"foundry push login --branch fix/login --yes",
		},
		flags: []cli.Flag{
			text(&opts.branch, "branch", "push to `BRANCH`, not to the one that the sandbox is on"),
			toggle(&opts.force, "force", "replace commits that the remote's branch has and the sandbox lacks"),
			toggle(&opts.yes, "yes,y", "push what the policy would have refused, without asking"),
			toggle(&opts.dryRun, "dry-run", "show the push, and don't make it"),
		},
		run: func(ctx context.Context, args []string) error {
			box, err := env.open(ctx, args[0])
			if err != nil {
				return err
			}
			return runPush(ctx, env, box, opts)
		},
	}
}

type pushResult struct {
	push.Proposal
	Pushed bool `json:"pushed"`
}

func runPush(ctx context.Context, env *Env, box *record.Sandbox, opts pushOptions) error {
	var result pushResult
	onlyShown := errors.New("dry run")
	err := review.Push(ctx, box, review.PushRequest{Branch: opts.branch, Messages: remoteMessages{env}, Approve: func(proposal push.Proposal) error {
		result.Proposal = proposal
		if opts.dryRun {
			return onlyShown
		}
		return approvePush(ctx, env, proposal, opts)
	}})
	if err != nil && !errors.Is(err, onlyShown) {
		return err
	}
	result.Pushed = !opts.dryRun && result.From != result.To
	switch {
	case env.JSON:
		env.printJSON(result)
	case result.From == result.To:
		env.printf("%s already has %s at %.10s\n", escape(result.Remote), escape(result.Branch), result.To)
	case opts.dryRun:
		env.printf("Would push %s\n", escape(describePush(result.Proposal)))
		for _, objection := range result.Violations {
			env.printf("The policy would refuse: %s\n", escape(objection.Message))
		}
	default:
		env.printf("Pushed %s\n", escape(describePush(result.Proposal)))
	}
	return nil
}

func approvePush(ctx context.Context, env *Env, proposal push.Proposal, opts pushOptions) error {
	for _, objection := range proposal.Violations {
		env.sayf("The policy would refuse: %s", objection.Message)
	}
	if proposal.Replaces > 0 && !opts.force {
		return fault.New(push.CodeRejected, "the remote's %s has %s that the sandbox lacks", proposal.Branch, plural(proposal.Replaces, "commit")).
			Hint("run `git pull` in the sandbox, or replace them with --force")
	}
	if len(proposal.Violations) == 0 {
		return nil
	}
	return env.confirm(ctx, opts.yes, "override the policy and push "+escape(describePush(proposal)))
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
	r.env.sayf("remote: %s", strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}
