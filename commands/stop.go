package commands

import (
	"context"
	"time"

	"github.com/urfave/cli/v2"

	"foundry/internal/record"
	"foundry/internal/sandbox"
)

func stopCommand(env *Env) *command {
	grace := 5 * time.Second
	return &command{
		name: "stop", group: groupClean, summary: "Stop sandboxes, and keep their files",
		usage: "NAME... [flags]", least: 1, most: many, json: true,
		details:  "Every process in the sandbox ends, the session too. The worktree and the home stay; /tmp doesn't.",
		examples: []string{"foundry stop login", "foundry stop $(foundry list --quiet)"},
		flags:    []cli.Flag{parsed(&grace, "grace", "give processes `DURATION` to end before they are killed (default 5s)", parseDuration)},
		run: func(ctx context.Context, names []string) error {
			return env.eachSandbox(ctx, names, "stopped", func(box *record.Sandbox) error { return sandbox.Stop(ctx, box, grace) })
		},
	}
}
