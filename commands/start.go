package commands

import (
	"context"

	"foundry/internal/record"
	"foundry/internal/sandbox"
)

func startCommand(env *Env) *command {
	return &command{
		name: "start", group: groupClean, summary: "Start stopped sandboxes, and repair degraded ones",
		usage: "NAME... [flags]", least: 1, most: many, json: true,
		details: "A sandbox starts with the settings that it was made with. Its credentials are read again from the same sources. " +
			"A container, network or gateway that has gone is made again.",
		examples: []string{"foundry start login"},
		run: func(ctx context.Context, names []string) error {
			return env.eachSandbox(ctx, names, "started", func(box *record.Sandbox) error {
				if err := sandbox.Start(ctx, box); err != nil {
					return err
				}
				sandbox.SyncOrWarn(ctx, box)
				return nil
			})
		},
	}
}
