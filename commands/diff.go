package commands

import (
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/review"
	"foundry/internal/terminal"
	"foundry/worktree/diff"
)

type diffOptions struct{ stat, raw bool }

func diffCommand(env *Env) *cli.Command {
	var opts diffOptions
	return &cli.Command{
		Name: "diff", ArgsUsage: "[NAME] [flags]", Usage: "Show what has changed in a sandbox",
		Flags: []cli.Flag{
			toggle(&opts.stat, "stat", "list the changed files, without the patch"),
			toggle(&opts.raw, "raw", "print the exact bytes, binary files included, for git apply"),
			env.jsonFlag(),
		},
		Action: env.action(0, 1, opts.run),
	}
}

func (opts *diffOptions) run(ctx context.Context, env *Env, args []string) error {
	if opts.raw && (opts.stat || env.JSON) {
		return misusef("--raw can't go with --stat or --json")
	}
	box, err := env.choose(ctx, args, false)
	if err != nil {
		return err
	}
	format := diff.TextPatch
	if opts.stat {
		format = diff.NoPatch
	} else if opts.raw {
		format = diff.BinaryPatch
	}
	review, err := review.Diff(ctx, box, format)
	if err != nil {
		return err
	}
	if review.Committed.Truncated || review.Uncommitted.Truncated {
		const limit = diff.LargestPatch >> 20
		tooLong := fmt.Errorf("the patch is longer than the limit of %d MiB; --stat lists every file", limit)
		if opts.raw {
			return tooLong
		}
		review.Warnings = append(review.Warnings, tooLong.Error())
	}
	switch {
	case env.JSON:
		env.printer.JSON(review)
		return nil
	case len(review.Committed.Files)+len(review.Uncommitted.Files) == 0:
		env.printer.Sayf("%s has no changes since %.10s.", box.Name, review.Base)
	case opts.raw && !terminal.IsTerminal(env.streams.Out):
		env.printer.Printf("%s%s", review.Committed.Patch, review.Uncommitted.Patch)
	default:
		committed := renderDiff("Committed", review.Committed, opts.stat, env.printer.Paint)
		err = page(env, committed+renderDiff("Uncommitted", review.Uncommitted, opts.stat, env.printer.Paint))
	}
	printWarnings(env, review.Risks, review.Warnings)
	return err
}

func renderDiff(title string, diff diff.Diff, stat bool, paint terminal.Painter) string {
	if len(diff.Files) == 0 {
		return ""
	}
	var out strings.Builder
	out.WriteString(paint(terminal.Yellow, "# "+title+": "+describeDiff(diff)) + "\n")
	if stat {
		for _, file := range diff.Files {
			counts := fmt.Sprintf("+%d -%d", file.Additions, file.Deletions)
			if file.Binary {
				counts = "binary"
			}
			path := strings.TrimPrefix(file.From+" -> "+file.Path, " -> ")
			fmt.Fprintf(&out, "%-8s  %-11s  %s\n", file.Status, counts, terminal.Escape(path))
		}
	}
	for line := range strings.Lines(diff.Patch) {
		line = terminal.EscapeKeepingTabs(strings.TrimSuffix(line, "\n"))
		switch {
		case strings.HasPrefix(line, "diff --git "):
			line = paint(terminal.Yellow, line)
		case strings.HasPrefix(line, "@@"):
			line = paint(terminal.Faint, line)
		case strings.HasPrefix(line, "+"):
			line = paint(terminal.Green, line)
		case strings.HasPrefix(line, "-"):
			line = paint(terminal.Red, line)
		}
		out.WriteString(line + "\n")
	}
	return out.String()
}

func describeDiff(diff diff.Diff) string {
	return fmt.Sprintf("%s, +%d -%d", plural(len(diff.Files), "file"), diff.Additions, diff.Deletions)
}

// printWarnings ends a diff or a merge with what the user should look at.
func printWarnings(env *Env, risks []diff.Risk, warnings []string) {
	for _, warning := range warnings {
		env.printer.Sayf("warning: %s", warning)
	}
	if len(risks) > 0 {
		env.printer.Sayf("warning: read these closely, as they could run on your machine or in CI:")
	}
	for _, risk := range risks {
		env.printer.Sayf("  %s: %s", terminal.Escape(risk.Path), risk.Reason)
	}
}
