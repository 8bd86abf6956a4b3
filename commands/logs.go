package commands

import (
	"context"
	"errors"
	"syscall"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/run"
	"foundry/internal/sandbox"
	"foundry/internal/terminal"
)

type logsOptions struct{ follow bool }

func logsCommand(env *Env) *cli.Command {
	var opts logsOptions
	return &cli.Command{
		Name: "logs", ArgsUsage: "[NAME] [SERVICE] [flags]", Usage: "Show the output of a sandbox's command or service",
		BashComplete: func(c *cli.Context) {
			if env.completeFirst(env.sandboxNames)(c); c.NArg() == 2 {
				completer{env, c.Args().Get(1)}.values(env.serviceNames(c.Args().First()), "", nil)
			}
		},
		Flags:  []cli.Flag{toggle(&opts.follow, "follow,f", "keep showing new output until the program ends")},
		Action: env.action(0, 2, opts.run),
	}
}

func (e *Env) serviceNames(name string) lister {
	return func() ([]string, error) {
		host, err := e.Host()
		if err != nil {
			return nil, err
		}
		if box, missing := host.Read(name); missing == nil {
			return box.ServiceNames(), nil
		}
		return nil, nil
	}
}

func (opts *logsOptions) run(ctx context.Context, env *Env, args []string) error {
	box, err := env.choose(ctx, args, false)
	if err != nil {
		return err
	}
	plain := terminal.NewPlainText(env.printer)
	if len(args) == 2 {
		err = sandbox.ServiceLogs(ctx, box, args[1], plain, opts.follow)
	} else {
		err = run.Logs(ctx, box, plain, opts.follow)
	}
	err = errors.Join(err, plain.Flush())
	return fault.OnlyIf(!errors.Is(err, syscall.EPIPE), err)
}
