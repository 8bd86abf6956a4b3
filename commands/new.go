package commands

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/preset"
	"foundry/internal/progress"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/status"
	"foundry/internal/timing"
)

type newOptions struct {
	request                 plan.Request
	count                   int
	saveAs                  string
	detach, dryRun, timings bool
}

func newCommand(env *Env) *cli.Command {
	var opts newOptions
	return &cli.Command{
		Name: "new", ArgsUsage: "[REPO] [BRANCH] [FROM] [flags] [-- COMMAND...]",
		Usage:        "Create a sandbox from a repository",
		Flags:        append(requestFlags(&opts.request), opts.flags(env)...),
		BashComplete: env.completeFirst(files),
		Action:       env.action(0, 3, opts.run),
	}
}

func repeatCommand(env *Env) *cli.Command {
	command := newCommand(env)
	command.Name, command.Usage = "repeat", "Create another sandbox like the last one"
	return command
}

func (opts *newOptions) flags(env *Env) []cli.Flag {
	presets := under("Presets",
		// applyPreset has acted on these two by the time that the flags are parsed.
		textFlag(new(string), "preset", "start from the command line saved as `PRESET`").completes(env.presetNames),
		toggle(new(bool), "last", "start from the command line that created the last sandbox"),
		parsed(&opts.saveAs, "save-as", "save this command line as `PRESET`", func(name string) (string, error) {
			return name, preset.CheckName(name)
		}).completes(env.presetNames),
	)
	return append(presets,
		parsed(&opts.count, "count", "create `N` numbered sandboxes and branches from one commit", parseCount),
		env.backendFlag(),
		toggle(&opts.detach, "detach,d", "don't attach to the sandbox"),
		toggle(&opts.request.KeepFailed, "keep-failed", "keep the sandbox if its set-up fails"),
		toggle(&opts.timings, "timings", "print how long each step took"),
		toggle(&opts.dryRun, "dry-run", "print the plan and the compose file or manifests, and change nothing"),
		env.jsonFlag(),
	)
}

func (opts *newOptions) run(ctx context.Context, env *Env, args []string) error {
	request := &opts.request
	if len(args) == 3 && request.From != "" && request.From != args[2] {
		return misusef("FROM is given twice, as %q and as %q", args[2], request.From)
	}
	request.Repo = "."
	for i, dest := range []*string{&request.Repo, &request.Branch, &request.From}[:len(args)] {
		*dest = args[i]
	}
	host, err := env.Host()
	if err != nil {
		return err
	}
	env.showSetUp()
	ctx, showTimings := recordTimings(ctx, env, opts.timings)
	defer showTimings()
	switch {
	case opts.dryRun:
		return opts.preview(ctx, env, host)
	case opts.count > 0:
		return opts.createMany(ctx, env, host)
	}
	attaching := env.streams.Interactive() && !opts.detach && !env.JSON
	box, pending, err := run.NewSandbox(ctx, host, *request, attaching)
	if err != nil {
		return err
	}
	unsaved := remember(ctx, env, preset.Store{Home: host.Home}, opts.saveAs)
	showTimings()
	env.printer.Sayf("%s is ready, on the branch %s at %.10s, with its files in %s",
		box.Name, box.Branch, box.Base, cmp.Or(box.Describe(record.Running).Worktree, "the engine's volumes"))
	if attaching {
		return attach(ctx, env, box, pending)
	}
	printSandbox(ctx, env, box)
	return unsaved
}

// printSandbox ends a command that created a sandbox: its name is the result.
func printSandbox(ctx context.Context, env *Env, box *record.Sandbox) {
	if env.JSON {
		env.printer.JSON(status.Describe(ctx, box))
		return
	}
	env.printer.Printf("%s\n", box.Name)
	env.printer.Sayf("Join it with `foundry attach %s`", box.Name)
}

// createMany is `new --count`.
func (opts *newOptions) createMany(ctx context.Context, env *Env, host *record.Host) error {
	host.Report = progress.OnceEach(host.Report)
	var unsaved error
	boxes, failures, err := run.NewSandboxes(ctx, host, opts.request, opts.count, func() {
		env.printer.ShowsOutput.Store(false) // the others print the same, and all at once
		unsaved = remember(ctx, env, preset.Store{Home: host.Home}, opts.saveAs)
	})
	if err != nil {
		return err
	}
	var created []*record.Sandbox
	for i, box := range boxes {
		if failures[i] != nil {
			reportFailure(env, fmt.Sprintf("sandbox %d of %d", i+1, len(boxes)), failures[i])
		} else {
			created = append(created, box)
		}
	}
	names := namesOf(created)
	if env.JSON {
		env.printer.JSON(status.Infos(ctx, created))
	} else {
		env.printer.Printf("%s\n", strings.Join(names, "\n"))
	}
	if len(created) < len(boxes) {
		return fmt.Errorf("only %d of %d sandboxes were made", len(created), len(boxes))
	}
	if len(opts.request.Command) > 0 && !env.JSON {
		env.printer.Sayf("Wait for them with `foundry wait %s`", strings.Join(names, " "))
	}
	return unsaved
}

// preview is `new --dry-run`.
func (opts *newOptions) preview(ctx context.Context, env *Env, host *record.Host) error {
	if opts.saveAs != "" {
		env.printer.Sayf("A dry run saves no preset.")
	}
	if opts.count > 0 {
		return fault.New(fault.Usage, "--dry-run shows one sandbox").
			Hint("leave out --count: the sandboxes differ only in name, branch and subnet")
	}
	preview, err := plan.DryRun(ctx, host, opts.request)
	if err != nil || env.printIfJSON(preview) {
		return err
	}
	fields := infoFields(preview.Info)
	for _, spec := range preview.Copies {
		fields.Add("copy", spec.Source+" to "+spec.Target)
	}
	fields.Add("command", strings.Join(opts.request.Command, " "))
	// As comments, the plan leaves the whole output a valid compose file.
	for i := range fields {
		fields[i][0] = "# " + fields[i][0]
	}
	env.printer.Fields(fields)
	env.printer.Printf("\n%s", preview.Compose)
	return nil
}

// recordTimings returns a function that prints the timings once, if they are wanted.
func recordTimings(ctx context.Context, env *Env, wanted bool) (context.Context, func()) {
	if !wanted {
		return ctx, func() {}
	}
	ctx, recorder := timing.Record(ctx)
	return ctx, sync.OnceFunc(func() { printTimings(env, recorder) })
}

// printTimings is `new --timings`. It draws a bar for each step, on stderr.
func printTimings(env *Env, recorder *timing.Recorder) {
	const width = 36
	spans, total := recorder.Spans()
	column := func(at time.Duration) int { return int(at * width / total) }
	env.printer.Sayf("%-26s %6s %6s", "step", "at ms", "ms")
	for _, span := range spans {
		from, to := column(span.Start), column(span.Start+span.Length)
		bar := strings.Repeat(" ", from) + strings.Repeat("=", max(1, to-from))
		env.printer.Sayf("%-26s %6d %6d  %s", span.Name, span.Start.Milliseconds(), span.Length.Milliseconds(), bar)
	}
	env.printer.Sayf("%-26s %6s %6d", "total", "", total.Milliseconds())
}
