package commands

import (
	"context"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"foundry/internal/agents"
	"foundry/internal/run"
	"foundry/internal/status"
	"foundry/internal/terminal"
)

func sendCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "send", ArgsUsage: "NAME TEXT|- [flags]", Usage: "Give a sandbox's agent a follow-up",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags:        []cli.Flag{env.jsonFlag()},
		Action:       env.action(2, 2, runSend),
	}
}

func runSend(ctx context.Context, env *Env, args []string) error {
	box, err := env.open(ctx, args[0])
	if err != nil {
		return err
	}
	text := args[1]
	if text == "-" {
		if text, err = readFollowUp(ctx, env); err != nil {
			return err
		}
	}
	if err := run.Send(ctx, box, text); err != nil {
		return err
	}
	if env.JSON {
		env.printer.JSON(status.Describe(context.WithoutCancel(ctx), box))
	} else {
		env.printer.Sayf("Sent. `foundry wait %s --until attention` waits for the answer.", box.Name)
	}
	return nil
}

// readFollowUp reads stdin, up to just past the limit.
func readFollowUp(ctx context.Context, env *Env) (string, error) {
	if terminal.IsTerminal(env.streams.In) {
		env.printer.Sayf("Type the text, and end it with Ctrl-D on a line of its own.")
	}
	var text []byte
	read := make(chan error, 1)
	go func() {
		var err error
		text, err = io.ReadAll(io.LimitReader(env.streams.In, agents.MaxPrompt+1))
		read <- err
	}()
	select {
	case err := <-read:
		if err != nil {
			return "", fmt.Errorf("read the text: %w", err)
		}
		return string(text), nil
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
