package commands

import (
	"cmp"
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/config"
	"foundry/internal/review"
	"foundry/worktree/merge"
)

type mergeOptions struct{ merge.Request }

func mergeCommand(env *Env) *cli.Command {
	opts := mergeOptions{merge.Request{Dir: ".", Private: config.LocalFile}}
	return &cli.Command{
		Name: "merge", ArgsUsage: "NAME [--squash | --branch [BRANCH]] [flags]",
		BashComplete: env.completeFirst(env.sandboxNames),
		Usage:        "Bring a sandbox's commits into your checkout",
		Flags: []cli.Flag{
			toggle(&opts.Squash, "squash", "bring the work in as one new commit"),
			toggle(&opts.BranchOnly, "branch", "only make a branch, and change no file"),
			textFlag(&opts.Message, "message,m", "give the merge or squash commit this `MESSAGE`"),
			env.jsonFlag(),
		},
		Action: env.action(1, 2, opts.run),
	}
}

func (opts *mergeOptions) run(ctx context.Context, env *Env, args []string) error {
	switch {
	case opts.BranchOnly && (opts.Squash || opts.Message != ""):
		return misusef("--branch makes no commit, so it can't go with --squash or --message")
	case len(args) == 2 && !opts.BranchOnly:
		return misusef("merge takes one sandbox, and a branch only with --branch")
	case len(args) == 2:
		opts.Branch = args[1]
	}
	box, err := env.open(ctx, args[0])
	if err != nil {
		return err
	}
	merged, err := review.Merge(ctx, box, opts.Request)
	if err != nil && merged.Result != merge.Conflicted {
		return err
	}
	if env.JSON {
		env.printer.JSON(struct {
			merge.Result
			Error *jsonError `json:"error,omitempty"`
		}{merged, errorJSON(err)})
		return err
	}
	commits, into := plural(len(merged.Commits), "commit"), cmp.Or(merged.Branch, "HEAD")
	switch merged.Result {
	case merge.UpToDate:
		env.printer.Resultf("%s already has all that %s has committed", into, box.Name)
		merged.Risks = nil
	case merge.Branched:
		env.printer.Resultf("The branch %s has %s of %s: %s", into, commits, box.Name, describeDiff(merged.Diff))
	case merge.Squashed:
		env.printer.Resultf("Squashed %s of %s into %s: %s", commits, box.Name, into, describeDiff(merged.Diff))
	case merge.FastForward, merge.MergeCommit:
		env.printer.Resultf("Merged %s of %s into %s: %s", commits, box.Name, into, describeDiff(merged.Diff))
	}
	printWarnings(env, merged.Risks, merged.Warnings)
	return err
}
