package commands

import (
	"context"
	"time"

	"github.com/urfave/cli/v2"

	"foundry/internal/record"
	"foundry/internal/sandbox"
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

type stopOptions struct{ grace time.Duration }

func stopCommand(env *Env) *cli.Command {
	opts := stopOptions{grace: sandbox.UsualGrace}
	return &cli.Command{
		Name: "stop", ArgsUsage: "NAME... [flags]", Usage: "Stop sandboxes, and keep their files",
		BashComplete: env.completeEach(env.sandboxNames),
		Flags: []cli.Flag{
			parsed(&opts.grace, "grace",
				"give processes `DURATION` to end before they are killed (default 5s)", parseDuration),
			env.jsonFlag(),
		},
		Action: env.action(1, many, opts.run),
	}
}

func (opts *stopOptions) run(ctx context.Context, env *Env, names []string) error {
	return eachSandbox(ctx, env, names, "stopped", func(box *record.Sandbox) error {
		return sandbox.Stop(ctx, box, opts.grace)
	})
}
