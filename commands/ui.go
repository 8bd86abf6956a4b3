package commands

import (
	"context"
	"errors"
	"os"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/ui"
)

func uiCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "ui", ArgsUsage: "[flags]", Usage: "See all sandboxes on one screen, and act on them",
		Action: env.action(0, 0, runUI),
	}
}

func runUI(ctx context.Context, env *Env, _ []string) error {
	monitor, err := openMonitor(env, "ui")
	if err != nil {
		return err
	}
	dir, noDir := os.Getwd()
	self, noSelf := os.Executable()
	if err := errors.Join(noDir, noSelf); err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	err = ui.Run(ctx, env.streams, monitor, uiCommands{env: env, self: self, end: end}, dir)
	if errors.Is(err, ui.ErrInterrupted) || errors.Is(err, errInterrupted) {
		return &exitError{code: exitInterrupted}
	}
	return err
}

// openMonitor begins a live view, which needs a terminal.
func openMonitor(env *Env, view string) (*ui.Monitor, error) {
	if !env.streams.Interactive() || !env.streams.IsScreen(env.streams.Out) {
		return nil, fault.New("no_terminal", "%s needs a terminal", view).
			Hint("in a script, call `foundry list --json` in a loop")
	}
	found, err := env.Host()
	if err != nil {
		return nil, err
	}
	monitor := &ui.Monitor{}
	monitor.Host = newHost(found.Home, env.Getenv, monitor.Report)
	return monitor, nil
}
