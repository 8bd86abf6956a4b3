package commands

import (
	"cmp"
	"context"
	"fmt"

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
			toggle(&opts.All, "all", "take uncommitted work too, as one more commit"),
			toggle(&opts.DryRun, "dry-run", "only say what would be merged, and what would conflict"),
			lastSyncedFlag(&opts.LastSynced),
			textFlag(&opts.Message, "message,m", "give the merge or squash commit this `MESSAGE`"),
			env.jsonFlag(),
		},
		Action: env.action(1, 2, opts.run),
	}
}

func lastSyncedFlag(accept *bool) cli.Flag {
	return toggle(accept, "last-synced", "if the sandbox's volumes are out of reach, take its last synced commit")
}

func (opts *mergeOptions) run(ctx context.Context, env *Env, args []string) error {
	switch {
	case opts.BranchOnly && (opts.Squash || opts.Message != "" && !opts.All):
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
	if merged.Result == merge.UpToDate {
		merged.Risks = nil
	}
	if merged.Result != merge.Conflicted {
		env.printer.Resultf("%s", describeMerge(box.Name, merged))
	} else if merged.DryRun { // the error names only the first few, and no `git status` shows the rest
		for _, path := range merged.Conflicts {
			env.printer.Resultf("Would conflict: %s", path)
		}
	}
	printWarnings(env, merged.Risks, merged.Warnings)
	return err
}

func describeMerge(name string, merged merge.Result) string {
	into := cmp.Or(merged.Branch, "HEAD")
	done, would := "Merged %s into %s: %s", "Would merge %s into %s, with no conflicts: %s"
	switch merged.Result {
	case merge.UpToDate:
		return fmt.Sprintf("%s already has all that %s has committed", into, name)
	case merge.Branched:
		done, would = "The branch %[2]s has %[1]s: %[3]s", "The branch %[2]s would have %[1]s: %[3]s"
	case merge.Squashed:
		done, would = "Squashed %s into %s: %s", "Would squash %s into %s, with no conflicts: %s"
	}
	if merged.DryRun {
		done = would
	}
	return fmt.Sprintf(done, plural(len(merged.Commits), "commit")+" of "+name, into, describeDiff(merged.Diff))
}
