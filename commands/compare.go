package commands

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/review"
	"foundry/internal/sandbox"
	"foundry/internal/terminal"
)

type compareOptions struct {
	test  []string
	limit time.Duration
}

// compareItem is an entry of `compare --json`.
type compareItem struct {
	review.Score
	Error *jsonError `json:"error,omitempty"`
}

func compareCommand(env *Env) *cli.Command {
	var opts compareOptions
	return &cli.Command{
		Name: "compare", ArgsUsage: "NAME... [flags] [-- TEST...]", Usage: "Compare the work of several sandboxes",
		BashComplete: env.completeEach(env.sandboxNames),
		Flags: []cli.Flag{
			parsed(&opts.limit, "timeout", "end a test after `DURATION`", parseDuration),
			env.jsonFlag(),
			userCommand(&opts.test, afterDashesOnly),
		},
		Action: env.action(1, many, opts.run),
	}
}

func (opts *compareOptions) run(ctx context.Context, env *Env, names []string) error {
	boxes, err := env.openEach(ctx, names)
	if err != nil {
		return err
	}
	items := make([]compareItem, len(boxes))
	sandbox.InParallel(len(boxes), func(i int) {
		// The work is measured first, or the test's own files would count.
		score, err := review.Measure(ctx, boxes[i])
		if err == nil && len(opts.test) > 0 {
			score.Test, err = review.Test(ctx, newRunner(env, boxes[i].Host), boxes[i], opts.test, opts.limit)
		}
		if items[i] = (compareItem{score, errorJSON(err)}); err != nil {
			reportFailure(env, score.Name, err)
		}
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if !env.printIfJSON(items) {
		printComparison(env, items, len(opts.test) > 0)
	}
	failed := slices.ContainsFunc(items, func(item compareItem) bool { return item.Error != nil })
	return fault.OnlyIf(failed, &exitError{code: exitFailed})
}

func printComparison(env *Env, items []compareItem, tested bool) {
	t := terminal.Table{Headings: []string{"NAME", "EXIT", "TIME", "TOKENS", "FILES", "LINES", "COMMITS"}}
	if tested {
		t.Headings = append(t.Headings, "TEST")
	}
	t.Colours = func(column int, cell string) terminal.Colour {
		switch {
		case t.Headings[column] != "TEST" || cell == "?":
			return terminal.Plain
		case cell == "pass":
			return terminal.Green
		}
		return terminal.Red
	}
	for _, item := range items {
		row := []string{
			item.Name, describeExit(item.Command), describeTime(item.Command), strconv.FormatInt(item.Tokens, 10),
			strconv.Itoa(item.Files), fmt.Sprintf("+%d -%d", item.Additions, item.Deletions),
			strconv.Itoa(item.Commits), describeTest(item.Test),
		}
		if item.Command.State == "" {
			row = append(row[:1], slices.Repeat([]string{"?"}, len(row)-1)...)
		}
		t.Add(row[:len(t.Headings)]...)
	}
	env.printer.Table(t)
	for _, item := range items {
		for _, warning := range item.Warnings {
			env.printer.Sayf("warning: %s: %s", item.Name, warning)
		}
		if item.Uncommitted {
			env.printer.Sayf("%s has uncommitted work, which counts here but which merge leaves out.", item.Name)
		}
		if len(item.Risks) > 0 {
			env.printer.Sayf("%s changes files that could run on your machine or in CI: see `foundry diff %[1]s`.",
				item.Name)
		}
	}
}

func describeTest(run *review.TestRun) string {
	switch {
	case run == nil:
		return "error"
	case run.TimedOut:
		return "timeout"
	case run.Passed:
		return "pass"
	}
	return fmt.Sprintf("fail (%d)", *run.ExitCode)
}
