package commands

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"syscall"

	"github.com/urfave/cli/v2"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/run"
	"foundry/internal/sandbox"
	"foundry/internal/terminal"
)

type logsOptions struct{ backend.LogOptions }

func logsCommand(env *Env) *cli.Command {
	var opts logsOptions
	return &cli.Command{
		Name: "logs", ArgsUsage: "[NAME] [SERVICE] [flags]", Usage: "Show the output of a sandbox's command or service",
		BashComplete: func(c *cli.Context) {
			if env.completeFirst(env.sandboxNames)(c); c.NArg() == 2 {
				completer{env, c.Args().Get(1)}.values(env.serviceNames(c.Args().First()), "", nil)
			}
		},
		Flags: []cli.Flag{
			toggle(&opts.Follow, "follow,f", "keep showing new output until the program ends"),
			optional(&opts.Tail, "tail", "show only the last `N` lines of the output so far", parseLineCount),
		},
		Action: env.action(0, 2, opts.run),
	}
}

func parseLineCount(value string) (int, error) {
	count, err := strconv.Atoi(value)
	if err != nil || count < 0 {
		return 0, fmt.Errorf("%q is not a number of lines", value)
	}
	return count, nil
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
		err = sandbox.ServiceLogs(ctx, box, args[1], plain, opts.LogOptions)
	} else {
		err = run.Logs(ctx, box, plain, opts.LogOptions)
	}
	err = errors.Join(err, plain.Flush())
	return fault.OnlyIf(!errors.Is(err, syscall.EPIPE), err)
}
