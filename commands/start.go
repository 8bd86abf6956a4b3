package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/record"
	"foundry/internal/sandbox"
)

func startCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "start", ArgsUsage: "NAME... [flags]", Usage: "Start stopped sandboxes, and repair degraded ones",
		Flags:  []cli.Flag{env.jsonFlag()},
		Action: env.action(1, many, runStart),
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
