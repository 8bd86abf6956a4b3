package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/credentials"
	"foundry/internal/fault"
	"foundry/internal/sandbox"
)

// The exit codes that exec has beside its command's.
const (
	exitOwnFailure = 125
	exitNoProgram  = 127
)

type execOptions struct {
	name       string
	command    []string
	env        []string
	tty, noTTY bool
}

func execCommand(env *Env) *command {
	var opts execOptions
	c := &command{
		name: "exec", group: groupWork, summary: "Run a command in a sandbox", usage: "NAME [flags] -- COMMAND...",
		least: 1, most: 1, tail: &opts.command, bareTail: true,
		details: "The command gets foundry's stdin, stdout, stderr and signals, and the same environment as attach. " +
			"It gets a terminal if foundry has one. A stopped sandbox is started.\n\n" +
			"foundry exits with the command's code, with 127 if there is no such program, and with 125 if it failed itself.",
		examples: []string{
			"foundry exec login -- npm test",
			`foundry exec login -- claude -p "fix the test" --dangerously-skip-permissions`,
			"foundry exec login -- sh -c 'git log | head'",
		},
		flags: []cli.Flag{
			repeated(&opts.env, "env,e", "set a variable, as `NAME[=VALUE]`"),
			toggle(&opts.tty, "tty,t", "give the command a terminal even if foundry has none"),
			toggle(&opts.noTTY, "no-tty,T", "give the command no terminal"),
		},
	}
	c.run = func(ctx context.Context, args []string) error {
		if len(opts.command) == 0 {
			return c.misuse("exec needs a command")
		}
		opts.name = args[0]
		code, err := runExec(ctx, env, opts)
		if fault.CodeOf(err) == sandbox.CodeNoProgram {
			code = exitNoProgram
		} else if err != nil {
			code = exitOwnFailure
		}
		return &exitError{code, err}
	}
	return c
}

func runExec(ctx context.Context, env *Env, opts execOptions) (int, error) {
	variables, err := sandbox.ParseVariables(opts.env)
	if err != nil {
		return 0, err
	}
	if err := sandbox.CheckNoSecret(variables, credentials.Known(nil, env.Getenv)); err != nil {
		return 0, err
	}
	box, err := env.open(ctx, opts.name)
	if err != nil {
		return 0, err
	}
	if err := box.Wake(ctx); err != nil {
		return 0, err
	}
	run := sandbox.Run{Args: opts.command, Streams: env.streams()}
	for name, value := range variables {
		run.Env = append(run.Env, name+"="+value)
	}
	var restore func()
	run.Signals, restore = env.interrupts.divert()
	defer restore()
	if opts.tty || env.onTerminal() && isTerminal(env.errOut) && !opts.noTTY {
		return env.withTerminal(run, func(run sandbox.Run) (int, error) { return box.Exec(ctx, run) })
	}
	return box.Exec(ctx, run)
}
