package sandbox

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"foundry/internal/config"
	"foundry/internal/progress"
	"foundry/internal/project/devcontainer"
	"foundry/internal/record"
	"foundry/worktree/worktreetest"
)

type endlessCommands struct{ record.CommandRunner }

func (endlessCommands) SetUp(ctx context.Context, _ *record.Sandbox, _ config.Config, _ devcontainer.Command) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestAnImagesCommandThatNeverEndsIsStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var said string
		host := &record.Host{Commands: endlessCommands{}, Report: func(event progress.Event) { said += event.Text }}
		stages := []devcontainer.Stage{{{Label: "the server", Optional: true}}}
		worktreetest.NoError(t, runStages(t.Context(), &record.Sandbox{Host: host}, config.Config{}, stages))
		if !strings.Contains(said, "the server was stopped") {
			t.Error("it said:", said)
		}
	})
}
