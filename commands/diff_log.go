package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/hostprogram"
	"foundry/internal/record"
	"foundry/internal/review"
	"foundry/internal/terminal"
	"foundry/worktree/diff"
)

type diffOptions struct {
	stat, raw bool
	paths     []string
}

func diffCommand(env *Env) *cli.Command {
	var opts diffOptions
	return &cli.Command{
		Name: "diff", ArgsUsage: "[NAME] [flags] [-- PATH...]", Usage: "Show what has changed in a sandbox",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags: []cli.Flag{
			toggle(&opts.stat, "stat", "list the changed files, without the patch"),
			toggle(&opts.raw, "raw", "print the exact bytes, binary files included, for git apply"),
			env.jsonFlag(),
			userCommand(&opts.paths, afterDashesOnly),
		},
		Action: env.action(0, 1, opts.run),
	}
}

func (opts *diffOptions) run(ctx context.Context, env *Env, args []string) error {
	if opts.raw && (opts.stat || env.JSON) {
		return misusef("--raw can't go with --stat or --json")
	}
	args, err := opts.checkPaths(env, args)
	if err != nil {
		return err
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
	review, err := review.Diff(ctx, box, format, opts.paths...)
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
		where := ""
		if len(opts.paths) > 0 {
			where = " in " + terminal.Escape(strings.Join(opts.paths, ", "))
		}
		env.printer.Sayf("%s has no changes%s since %.10s.", box.Name, where, review.MergeBase)
	case opts.raw && !terminal.IsTerminal(env.streams.Out):
		env.printer.Printf("%s%s", review.Committed.Patch, review.Uncommitted.Patch)
	default:
		committed := renderDiff("Committed", review.Committed, opts.stat, env.printer.Paint)
		err = page(env, committed+renderDiff("Uncommitted", review.Uncommitted, opts.stat, env.printer.Paint))
	}
	sayIfMerged(env, box, review.Merged)
	printWarnings(env, review.Risks, review.Warnings)
	return err
}

// checkPaths returns the arguments. With none, one word after -- that names a sandbox is taken for that name.
func (opts *diffOptions) checkPaths(env *Env, args []string) ([]string, error) {
	if len(args) == 0 && len(opts.paths) == 1 && record.ValidName(opts.paths[0]) {
		host, err := env.Host()
		if err != nil {
			return nil, err
		}
		if host.HasFolder(opts.paths[0]) {
			args, opts.paths = opts.paths, nil
		}
	}
	for _, path := range opts.paths {
		if !filepath.IsLocal(path) {
			return nil, misusef("%q is not a path in the repository; give it from the top, as in src/main.go", path)
		}
	}
	return args, nil
}

func sayIfMerged(env *Env, box *record.Sandbox, merged bool) {
	if merged {
		env.printer.Sayf("The commits of %s have been merged.", box.Name)
	}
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

func logCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "log", ArgsUsage: "[NAME] [flags]", Usage: "List the commits made in a sandbox",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags:        []cli.Flag{env.jsonFlag()},
		Action:       env.action(0, 1, onSandbox(runLog)),
	}
}

func runLog(ctx context.Context, env *Env, box *record.Sandbox) error {
	commits, position, err := review.Log(ctx, box)
	if err != nil || env.printIfJSON(commits) {
		return err
	}
	if len(commits) == 0 {
		env.printer.Sayf("%s has no commits since %.10s.", box.Name, position.MergeBase())
	}
	defer sayIfMerged(env, box, position.Merged)
	var out strings.Builder
	paint := env.printer.Paint
	for _, commit := range commits {
		by := fmt.Sprintf("(%s, %s ago)", terminal.Escape(commit.Author), age(commit.Date))
		id := paint(terminal.Yellow, commit.ID[:10])
		fmt.Fprintln(&out, id, terminal.Escape(commit.Subject), paint(terminal.Faint, by))
	}
	return page(env, out.String())
}

// page shows text, which is escaped already, in the user's pager if there is a terminal.
func page(env *Env, text string) error {
	const noSuchPager = 127
	pager := cmp.Or(env.Getenv("GIT_PAGER"), env.Getenv("PAGER"))
	if _, err := hostprogram.LookPath("less"); pager == "" && err == nil {
		pager = "less"
	}
	if text == "" || pager == "" || !env.streams.Interactive() || !env.streams.IsScreen(env.streams.Out) {
		env.printer.Printf("%s", text)
		return nil
	}
	env.printer.Clear()
	// Ctrl-C is the pager's to handle.
	_, restore := env.interrupts.divert()
	defer restore()
	cmd := hostprogram.Command(context.Background(), os.Environ(), "/bin/sh", "-c", pager)
	// A pager such as delta runs git, and the current folder may be one that a sandbox writes.
	cmd.Dir = "/"
	cmd.Env = append(cmd.Env, "LESS="+cmp.Or(env.Getenv("LESS"), "FX")+" -R")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(text), env.streams.Out, env.streams.Err
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if exit.ExitCode() == noSuchPager {
			env.printer.Printf("%s", text)
		}
		return nil
	}
	return err
}
