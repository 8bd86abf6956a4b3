package commands

import (
	"context"
	"fmt"
	"strings"
	"time"

	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/preset"
	"foundry/internal/progress"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/status"
	"foundry/internal/timing"
)

// createMany is `new --count`.
func (opts *newOptions) createMany(ctx context.Context, env *Env, host *record.Host) error {
	host.Report = progress.OnceEach(host.Report)
	var unsaved error
	boxes, failures, err := run.NewSandboxes(ctx, host, opts.request, opts.count, func() {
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
		env.printer.JSON(status.Infos(ctx, host, created))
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
