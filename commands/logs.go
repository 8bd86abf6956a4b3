package commands

import (
	"context"
	"errors"
	"syscall"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/terminal"
)

type logsOptions struct{ follow bool }

func logsCommand(env *Env) *cli.Command {
	var opts logsOptions
	return &cli.Command{
		Name: "logs", ArgsUsage: "[NAME] [flags]", Usage: "Show the output of a sandbox's command",
		Flags:  []cli.Flag{toggle(&opts.follow, "follow,f", "keep showing new output until the command ends")},
		Action: env.action(0, 1, onSandbox(opts.run)),
	}
}

func (opts *logsOptions) run(ctx context.Context, env *Env, box *record.Sandbox) error {
	plain := terminal.NewPlainText(env.printer)
	err := errors.Join(run.Logs(ctx, box, plain, opts.follow), plain.Flush())
	return fault.OnlyIf(!errors.Is(err, syscall.EPIPE), err)
}
