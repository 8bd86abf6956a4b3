package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/review"
	"foundry/internal/sandbox"
)

type updateOptions struct{ review.UpdateOptions }

func updateCommand(env *Env) *cli.Command {
	var opts updateOptions
	return &cli.Command{
		Name: "update", ArgsUsage: "NAME... [flags]", Usage: "Rebase sandboxes onto their target's newest commit",
		BashComplete: env.completeEach(env.sandboxNames),
		Flags: []cli.Flag{
			toggle(&opts.Merge, "merge", "make a merge commit, and rewrite no commit"),
			env.jsonFlag(),
		},
		Action: env.action(1, many, opts.run),
	}
}

type updateItem struct {
	review.UpdateResult
	Error *jsonError `json:"error,omitempty"`
}

func (opts *updateOptions) run(ctx context.Context, env *Env, names []string) error {
	host, err := env.Host()
	if err != nil {
		return err
	}
	names = distinct(names)
	items, failures := make([]updateItem, len(names)), make([]error, len(names))
	sandbox.InParallel(len(names), func(i int) {
		result := review.NotUpdated(names[i])
		box, err := env.open(ctx, names[i])
		if err == nil {
			result, err = review.Update(ctx, box, opts.UpdateOptions)
		}
		if items[i], failures[i] = (updateItem{result, errorJSON(err)}), err; err != nil {
			reportFailure(env, result.Name, err)
		} else if !env.JSON {
			printUpdate(env, result)
		}
	})
	return endBulk(ctx, env, host, items, failures)
}

func printUpdate(env *Env, result review.UpdateResult) {
	env.printer.Resultf("%s", result)
	printWarnings(env, nil, result.Warnings)
	if result.Checkpoint != "" {
		env.printer.Sayf("Undo that with `foundry rewind %s %s`", result.Name, result.Checkpoint)
	}
}
