package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/credentials"
	"foundry/internal/plan"
	"foundry/internal/run"
	"foundry/internal/sandbox"
)

type execOptions struct {
	guardOptions
	name, cwd  string
	command    []string
	env        []string
	tty, noTTY bool
}

func execCommand(env *Env) *command {
	var opts execOptions
	c := &command{
		name: "exec", group: groupWork, summary: "Run a command in a sandbox", usage: "NAME [flags] -- COMMAND...",
		least: 1, most: 1, tail: &opts.command, bareTail: true, json: true,
		details: "The command gets foundry's stdin, stdout, stderr and signals, and the same environment as attach. " +
			"It gets a terminal if foundry has one. A stopped sandbox is started.\n\n" + guardDetails,
		examples: []string{
			"foundry exec login -- npm test",
			`foundry exec login -- claude -p "fix the test" --dangerously-skip-permissions`,
			"foundry exec login -- sh -c 'git log | head'",
			"foundry exec login --json --timeout 5m --cwd web -- npm test",
			"foundry exec login --approval on-failure -- npm install  # asks if a host is refused",
		},
		flags: append([]cli.Flag{
			text(&opts.cwd, "cwd", "run it in the workspace's `FOLDER`"),
			repeated(&opts.env, "env,e", "set a variable, as `NAME[=VALUE]`"),
			toggle(&opts.tty, "tty,t", "give the command a terminal even if foundry has none"),
			toggle(&opts.noTTY, "no-tty,T", "give the command no terminal"),
		}, opts.flags()...),
	}
	c.run = func(ctx context.Context, args []string) error {
		if len(opts.command) == 0 {
			return c.misuse("exec needs a command")
		}
		opts.name = args[0]
		return commandExit(runExec(ctx, env, opts))
	}
	return c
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
	wantsTerminal := opts.tty || env.onTerminal() && isTerminal(env.errOut) && !opts.noTTY && !env.JSON && !opts.redact
	inside.Through = func(run run.Command, use func(run.Command) (int, error)) (int, error) {
		if isTerminal(env.in) {
			keys := &keyboard{terminal: env.in}
			defer keys.stop()
			run.Stdin = keys
		}
		if wantsTerminal {
			return env.withTerminal(run, use)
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
	return env.runGuarded(ctx, guard, opts.guardOptions, inside.Workdir(), opts.command)
}
