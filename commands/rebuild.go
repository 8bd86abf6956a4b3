package commands

import (
	"context"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/sandbox"
	"foundry/internal/status"
)

type rebuildOptions struct {
	plan.Amendment
	detach, dryRun, timings bool
}

// rebuildResult is `rebuild --json`.
type rebuildResult struct {
	record.Info
	Changes []plan.Change `json:"changes"`
}

func rebuildCommand(env *Env) *cli.Command {
	var opts rebuildOptions
	// These choose a name, a commit or its files, and the sandbox has all three.
	settled := []string{"name", "from", "sparse", "dirty", "no-submodules"}
	flags := slices.DeleteFunc(requestFlags(&opts.Request), func(flag cli.Flag) bool {
		return slices.Contains(settled, flag.Names()[0])
	})
	return &cli.Command{
		Name: "rebuild", ArgsUsage: "NAME [flags] [-- COMMAND...]",
		Usage:        "Give a sandbox new settings, and keep its work",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags: append(flags,
			valued("forget", "drop what the sandbox was given with `FLAG`, such as mount (repeatable)", opts.forget).
				completes(oneOf(plan.KeptFlags()...)),
			toggle(&opts.detach, "detach,d", "don't attach to the sandbox"),
			toggle(&opts.timings, "timings", "print how long each step took"),
			toggle(&opts.dryRun, "dry-run", "print what would change, and leave the sandbox as it is"),
			env.jsonFlag(),
		),
		Action: env.action(1, 1, onSandbox(opts.run)),
	}
}

func (opts *rebuildOptions) forget(value string) error {
	name, err := parseOneOf(plan.KeptFlags()...)(strings.TrimLeft(value, "-"))
	opts.Forget = append(opts.Forget, name)
	return err
}

func (opts *rebuildOptions) run(ctx context.Context, env *Env, box *record.Sandbox) error {
	// --allow-pr=false takes back an earlier --allow-pr.
	for _, name := range plan.KeptFlags() {
		if _, given := env.commandLine.Value(name); given && isSwitch(name) && !env.commandLine.IsOn(name) {
			opts.Forget = append(opts.Forget, name)
		}
	}
	ctx, showTimings := recordTimings(ctx, env, opts.timings)
	defer showTimings()
	if opts.dryRun {
		return opts.preview(ctx, env, box)
	}
	env.showSetUp()
	attaching := env.streams.Interactive() && !opts.detach && !env.JSON
	changes, pending, err := run.Rebuild(ctx, box, opts.Amendment, attaching)
	if err != nil {
		return err
	}
	showTimings()
	env.printer.Sayf("%s is rebuilt", box.Name)
	switch {
	case attaching:
		return attach(ctx, env, box, pending)
	case env.JSON:
		env.printer.JSON(rebuildResult{status.Describe(ctx, box), changes})
	default:
		printSandbox(ctx, env, box)
	}
	return nil
}

func isSwitch(name string) bool {
	_, is := findFlag(&cli.Command{Flags: requestFlags(new(plan.Request))}, name).(*cli.BoolFlag)
	return is
}

func (opts *rebuildOptions) preview(ctx context.Context, env *Env, box *record.Sandbox) error {
	changes, err := sandbox.PreviewRebuild(ctx, box, opts.Amendment)
	if err != nil || env.printIfJSON(rebuildResult{status.Describe(ctx, box), changes}) {
		return err
	}
	for _, change := range changes {
		env.printer.Resultf("%s", change)
	}
	if len(changes) == 0 {
		env.printer.Sayf("No setting would change. A rebuild would make a new container, and run set-up again.")
	}
	return nil
}
