package commands

import (
	"cmp"
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/config"
	"foundry/internal/review"
	"foundry/worktree/merge"
)

func mergeCommand(env *Env) *command {
	request := merge.Request{Dir: ".", Private: config.LocalFile}
	c := &command{
		name: "merge", group: groupReview, summary: "Bring a sandbox's commits into your checkout",
		usage: "NAME [--squash | --branch [BRANCH]] [flags]", least: 1, most: 2, json: true,
		details: "merge works on the checkout that you stand in. It runs no hook, refuses to overwrite changed, untracked or ignored files, " +
			"and leaves " + config.LocalFile + " out. Conflicts are left in the files, as git leaves them.\n\n" +
			"With --branch it only makes a branch, by default one named like the sandbox's.",
		examples: []string{"foundry merge login", `foundry merge login --squash -m "Fix the login"`, "foundry merge login --branch review/login"},
		flags: []cli.Flag{
			toggle(&request.Squash, "squash", "bring the work as one new commit"),
			toggle(&request.BranchOnly, "branch", "only make a branch, and change no file"),
			text(&request.Message, "message,m", "give the merge or squash commit this `MESSAGE`"),
		},
	}
	c.run = func(ctx context.Context, args []string) error {
		switch {
		case request.BranchOnly && (request.Squash || request.Message != ""):
			return c.misuse("--branch makes no commit, so it can't go with --squash or --message")
		case len(args) == 2 && !request.BranchOnly:
			return c.misuse("merge takes one sandbox, and a branch only with --branch")
		case len(args) == 2:
			request.Branch = args[1]
		}
		return runMerge(ctx, env, args[0], request)
	}
	return c
}

func runMerge(ctx context.Context, env *Env, name string, request merge.Request) error {
	box, err := env.open(ctx, name)
	if err != nil {
		return err
	}
	merged, err := review.Merge(ctx, box, request)
	if err != nil && merged.Result != merge.Conflicted {
		return err
	}
	if env.JSON {
		env.printJSON(struct {
			merge.Result
			Error *jsonError `json:"error,omitempty"`
		}{merged, errorJSON(err)})
		return err
	}
	commits, into := plural(len(merged.Commits), "commit"), escape(cmp.Or(merged.Branch, "HEAD"))
	switch merged.Result {
	case merge.UpToDate:
		env.printf("%s already has all that %s has committed\n", into, box.Name)
		merged.Risks = nil
	case merge.Branched:
		env.printf("The branch %s has %s of %s: %s\n", into, commits, box.Name, describeDiff(merged.Diff))
	case merge.Squashed:
		env.printf("Squashed %s of %s into %s: %s\n", commits, box.Name, into, describeDiff(merged.Diff))
	case merge.FastForward, merge.MergeCommit:
		env.printf("Merged %s of %s into %s: %s\n", commits, box.Name, into, describeDiff(merged.Diff))
	}
	env.warnOf(merged.Risks, merged.Warnings)
	return err
}
