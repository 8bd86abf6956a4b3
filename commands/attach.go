package commands

import (
	"context"
	"errors"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/sandbox"
)

type attachOptions struct{ last bool }

func attachCommand(env *Env) *cli.Command {
	var opts attachOptions
	return &cli.Command{
		Name: "attach", ArgsUsage: "[NAME] [flags]", Usage: "Join a sandbox's terminal session",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags:        []cli.Flag{toggle(&opts.last, "last", "join the sandbox that you used last")},
		Action:       env.action(0, 1, opts.run),
	}
}

func (opts *attachOptions) run(ctx context.Context, env *Env, args []string) error {
	if opts.last && len(args) > 0 {
		return misusef("give either a NAME or --last")
	}
	box, err := env.choose(ctx, args, opts.last)
	if err != nil {
		return err
	}
	if !env.streams.Interactive() {
		return fault.New("no_terminal", "attach needs a terminal").
			Hint("in a script, use `foundry exec %s -- COMMAND`", box.Name)
	}
	return attach(ctx, env, box, nil)
}

// attach joins the session. command is for a sandbox with no tmux, and may be nil.
func attach(ctx context.Context, env *Env, box *record.Sandbox, command []string) error {
	if err := sandbox.EnsureRunning(ctx, box); err != nil {
		return err
	}
	session, err := run.Attach(ctx, box, command)
	if err != nil {
		return err
	}
	env.printer.Sayf(`Attaching to %s. Ctrl-\ detaches.`, box.Name)
	session.Stdin, session.Stdout, session.Stderr = env.streams.In, env.streams.Out, env.streams.Err
	release, err := takeTerminal(env, &session)
	if err != nil {
		return err
	}
	status, err := run.Run(ctx, box, session)
	if err = errors.Join(err, release()); err != nil || status.Code > 128 {
		env.printer.Printf("%s", resetScreen)
	}
	if err != nil {
		return err
	}
	env.printer.Sayf("Left %[1]s. `foundry attach %[1]s` goes back, and `foundry destroy %[1]s` removes it.", box.Name)
	return &exitError{code: status.Code}
}
