package commands

import (
	"context"
	"sync"

	"github.com/urfave/cli/v2"

	"foundry/internal/plan"
	"foundry/internal/preset"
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
	return []cli.Flag{
		parsed(&opts.count, "count", "create `N` numbered sandboxes and branches from one commit", parseCount),
		toggle(&opts.detach, "detach,d", "don't attach to the sandbox"),
		toggle(&opts.timings, "timings", "print how long each step took"),
		toggle(&opts.dryRun, "dry-run", "print the plan and the compose file, and change nothing"),
		// applyPreset has acted on these two by the time that the flags are parsed.
		textFlag(new(string), "preset", "start from the command line saved as `PRESET`").completes(env.presetNames),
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
		box.Name, box.Branch, box.Base, box.Checkout().Dir())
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
