package commands

import (
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/review"
	"foundry/worktree/push"
)

type pushOptions struct {
	branch                                      string
	force, yes, dryRun, pullRequest, lastSynced bool
}

func pushCommand(env *Env) *cli.Command {
	var opts pushOptions
	return &cli.Command{
		Name: "push", ArgsUsage: "NAME [flags]", Usage: "Push a sandbox's commits with your own git login",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags: []cli.Flag{
			textFlag(&opts.branch, "branch", "push to `BRANCH`, instead of the branch that the sandbox is on"),
			toggle(&opts.pullRequest, "pr", "open a pull request with your gh, unless the branch has one"),
			toggle(&opts.force, "force", "replace commits that the remote's branch has and the sandbox lacks"),
			toggle(&opts.yes, "yes,y", "push what the policy would have refused, without asking"),
			toggle(&opts.dryRun, "dry-run", "only say what would be pushed"),
			lastSyncedFlag(&opts.lastSynced),
			env.jsonFlag(),
		},
		Action: env.action(1, 1, onSandbox(opts.run)),
	}
}

func (opts *pushOptions) run(ctx context.Context, env *Env, box *record.Sandbox) error {
	result, err := review.Push(ctx, box, review.PushRequest{
		Branch: opts.branch, PullRequest: opts.pullRequest, DryRun: opts.dryRun, Messages: remoteMessages{env},
		LastSynced: opts.lastSynced,
		Approve:    func(proposal push.Proposal) error { return opts.approve(ctx, env, proposal) },
	})
	if err != nil || env.printIfJSON(result) {
		return err
	}
	switch {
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
	switch pr := result.PullRequest; {
	case pr == nil:
	case pr.URL == "":
		env.printer.Resultf("Would open a pull request into %s of %s: %s", pr.Base, pr.Repo, pr.Title)
	case result.Opened:
		env.printer.Resultf("Opened a pull request into %s: %s", pr.Base, pr.URL)
	default:
		env.printer.Resultf("Its pull request into %s is open: %s", pr.Base, pr.URL)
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
