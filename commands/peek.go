package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/run"
)

func peekCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "peek", ArgsUsage: "[NAME] [flags]", Usage: "Print a sandbox's screen, without attaching",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags:        []cli.Flag{env.jsonFlag()},
		Action:       env.action(0, 1, runPeek),
	}
}

func runPeek(ctx context.Context, env *Env, args []string) error {
	box, err := env.choose(ctx, args, false)
	if err != nil {
		return err
	}
	shown, err := run.Peek(ctx, box, run.PeekOptions{Colour: !env.JSON && env.streams.WantsColour(env.streams.Out)})
	if err != nil {
		return err
	}
	if env.printIfJSON(struct {
		Name string `json:"name"`
		run.Screen
	}{box.Name, shown}) {
		return nil
	}
	for _, line := range shown.Lines {
		env.printer.Printf("%s\n", line)
	}
	if !shown.Live {
		box.Host.Report.Note("%s", shown.Note)
	}
	return nil
}
