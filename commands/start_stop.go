package commands

import (
	"context"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/status"
)

func startCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "start", ArgsUsage: "NAME... [flags]", Usage: "Start stopped sandboxes, and repair degraded ones",
		BashComplete: env.completeEach(env.sandboxNames),
		Flags:        []cli.Flag{env.jsonFlag()},
		Action:       env.action(1, many, runStart),
	}
}

func runStart(ctx context.Context, env *Env, names []string) error {
	return eachSandbox(ctx, env, names, "started", func(box *record.Sandbox) error {
		if err := sandbox.Start(ctx, box); err != nil {
			return err
		}
		sandbox.SyncOrWarn(ctx, box)
		return nil
	})
}

type stopOptions struct {
	grace time.Duration
	all   bool
}

func stopCommand(env *Env) *cli.Command {
	opts := stopOptions{grace: sandbox.UsualGrace}
	return &cli.Command{
		Name: "stop", ArgsUsage: "NAME...|--all [flags]", Usage: "Stop sandboxes, and keep their files",
		BashComplete: env.completeEach(env.sandboxNames),
		Flags: []cli.Flag{
			toggle(&opts.all, "all,a", "stop every sandbox that isn't stopped"),
			parsed(&opts.grace, "grace",
				"give processes `DURATION` to end before they are killed (default 5s)", parseDuration),
			env.jsonFlag(),
		},
		Action: env.action(0, many, opts.run),
	}
}

func (opts *stopOptions) run(ctx context.Context, env *Env, names []string) error {
	if opts.all == (len(names) > 0) {
		return misusef("stop needs either names or --all")
	}
	if opts.all {
		boxes, err := notStopped(ctx, env)
		if err != nil {
			return err
		}
		if names = namesOf(boxes); len(names) == 0 {
			env.printer.Sayf("There is nothing to stop.")
		}
	}
	return eachSandbox(ctx, env, names, "stopped", func(box *record.Sandbox) error {
		status.NoteWorkBeforeStop(ctx, box)
		return sandbox.Stop(ctx, box, opts.grace)
	})
}

func notStopped(ctx context.Context, env *Env) ([]*record.Sandbox, error) {
	host, err := env.Host()
	if err != nil {
		return nil, err
	}
	boxes, err := sandbox.All(ctx, host)
	return slices.DeleteFunc(boxes, func(box *record.Sandbox) bool { return box.Stopped }), err
}
