package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/credentials"
	"foundry/internal/plan"
	"foundry/internal/run"
	"foundry/internal/sandbox"
	"foundry/internal/terminal"
)

type execOptions struct {
	guardOptions
	name, cwd  string
	command    []string
	env        []string
	tty, noTTY bool
}

func execCommand(env *Env) *cli.Command {
	var opts execOptions
	return &cli.Command{
		Name: "exec", ArgsUsage: "NAME [flags] -- COMMAND...", Usage: "Run a command in a sandbox",
		Flags: append([]cli.Flag{
			textFlag(&opts.cwd, "cwd", "run the command in this `FOLDER` of the workspace").completes(files),
			repeated(&opts.env, "env,e", "set a variable, as `NAME[=VALUE]`"),
			toggle(&opts.tty, "tty,t", "give the command a terminal even if foundry has none"),
			toggle(&opts.noTTY, "no-tty,T", "give the command no terminal"),
			userCommand(&opts.command, 1),
		}, opts.flags(env)...),
		BashComplete: env.completeFirst(env.sandboxNames),
		Action:       env.action(1, 1, opts.run),
	}
}

func (opts *execOptions) run(ctx context.Context, env *Env, args []string) error {
	if len(opts.command) == 0 {
		return misusef("exec needs a command")
	}
	opts.name = args[0]
	return commandExit(runExec(ctx, env, *opts))
}

func runExec(ctx context.Context, env *Env, opts execOptions) (int, error) {
	variables, err := plan.ParseVariables(opts.env)
	if err != nil {
		return 0, err
	}
	if err := plan.CheckNoSecret(variables, credentials.Known(nil, env.Getenv)); err != nil {
		return 0, err
	}
	box, err := env.open(ctx, opts.name)
	if err != nil {
		return 0, err
	}
	inside := run.SandboxExecutor{Box: box}
	if inside.Dir, err = run.Folder(opts.cwd); err != nil {
		return 0, err
	}
	for name, value := range variables {
		inside.Env = append(inside.Env, name+"="+value)
	}
	// Redaction would hold back the echo of each word as it is typed.
	wantsTerminal := opts.tty || env.streams.Interactive() && terminal.IsTerminal(env.streams.Err) && !opts.noTTY && !env.JSON && !opts.redact
	inside.Through = func(run run.Command, use func(run.Command) (int, error)) (int, error) {
		if terminal.IsTerminal(env.streams.In) {
			keys := terminal.NewKeyboard(env.streams.In)
			defer keys.Stop()
			run.Stdin = keys
		}
		if wantsTerminal {
			return withTerminal(env, run, use)
		}
		return use(run)
	}
	guard, err := inside.Pipeline(ctx)
	if err != nil {
		return 0, err
	}
	// Starting a stopped sandbox is no part of the command's time, and Ctrl-C cancels it.
	if err := sandbox.EnsureRunning(ctx, box); err != nil {
		return 0, err
	}
	return runGuarded(ctx, env, guard, opts.guardOptions, inside.Workdir(), opts.command)
}
