package commands

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"foundry/internal/plan"
	"foundry/internal/preset"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/sandbox"
	"foundry/internal/status"
	"foundry/internal/terminal"
	"foundry/internal/timing"
)

type newOptions struct {
	request        plan.Request
	count          int
	saveAs         string
	detach, dryRun bool
	timings        bool
	// presetFailed says that the sandbox was made, and the preset of --save-as was not saved.
	presetFailed bool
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
	return []cli.Flag{
		parsed(&opts.count, "count", "create `N` numbered sandboxes and branches from one commit", parseCount),
		toggle(&opts.detach, "detach,d", "don't attach to the sandbox"),
		toggle(&opts.timings, "timings", "print how long each step took"),
		toggle(&opts.dryRun, "dry-run", "print the plan and the compose file, and change nothing"),
		// completeNewLine has acted on these two by the time that the flags are parsed.
		textFlag(new(string), "preset", "start from the command line that is saved as `PRESET`").completes(env.presetNames),
		toggle(new(bool), "last", "start from the command line that created the last sandbox"),
		parsed(&opts.saveAs, "save-as", "save this command line as `PRESET`", func(name string) (string, error) {
			return name, preset.CheckName(name)
		}).completes(env.presetNames),
		env.jsonFlag(),
	}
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
	if opts.dryRun && opts.saveAs != "" {
		env.printer.Sayf("A dry run saves no preset.")
	}
	if err := createSandbox(ctx, env, opts); err != nil || !opts.presetFailed {
		return err
	}
	return &exitError{code: exitFailed}
}

func createSandbox(ctx context.Context, env *Env, opts *newOptions) error {
	host, err := env.Host()
	if err != nil {
		return err
	}
	showTimings := func() {}
	if opts.timings {
		var recorder *timing.Recorder
		ctx, recorder = timing.Record(ctx)
		showTimings = sync.OnceFunc(func() { printTimings(env, recorder) })
		defer showTimings()
	}
	if opts.count > 0 {
		return runFanOut(ctx, env, host, opts)
	}
	if opts.dryRun {
		preview, err := plan.DryRun(ctx, host, opts.request)
		if err == nil {
			printPreview(env, preview, opts.request.Command)
		}
		return err
	}
	box, err := sandbox.Create(ctx, host, opts.request)
	if err != nil {
		return err
	}
	attaching := env.streams.Interactive() && !opts.detach && !env.JSON
	pending := opts.request.Command
	if len(pending) > 0 {
		begun, err := run.BeginSession(ctx, box, pending, attaching)
		if err != nil {
			// Nothing has run in it, so there is nothing to save.
			undo := sandbox.Destroy(context.WithoutCancel(ctx), box, sandbox.DestroyOptions{Purge: true})
			return errors.Join(err, undo.Err)
		}
		if begun {
			pending = nil
		}
	}
	opts.remember(ctx, env, preset.Store{Home: host.Home})
	showTimings()
	env.printer.Sayf("%s is ready, on the branch %s at %.10s, with its files in %s", box.Name, box.Branch, box.Base, box.Checkout().Dir())
	if attaching {
		return attach(ctx, env, box, pending)
	}
	printSandbox(ctx, env, box)
	return nil
}

// printSandbox ends a command that made a sandbox: its name is the result.
func printSandbox(ctx context.Context, env *Env, box *record.Sandbox) {
	if env.JSON {
		env.printer.JSON(status.Describe(ctx, box))
		return
	}
	env.printer.Printf("%s\n", box.Name)
	env.printer.Sayf("Join it with `foundry attach %s`", box.Name)
}

func printPreview(env *Env, preview plan.Preview, command []string) {
	if env.JSON {
		env.printer.JSON(preview)
		return
	}
	// As comments, the plan leaves the whole output a valid compose file.
	fields := infoFields(preview.Info)
	for _, spec := range preview.Copies {
		fields = append(fields, terminal.Field{"copy", fmt.Sprintf("%s to %s", spec.Source, spec.Target)})
	}
	fields = append(fields, terminal.Field{"command", strings.Join(command, " ")})
	for i := range fields {
		fields[i].Name = "# " + fields[i].Name
	}
	env.printer.Fields(fields)
	env.printer.Printf("\n%s", preview.Compose)
}
