package commands

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"foundry/credentials"
	"foundry/internal/plan"
	"foundry/internal/run"
	"foundry/internal/terminal"
)

type execOptions struct {
	commandOptions
	cwd                string
	tty, noTTY, detach bool
}

func execCommand(env *Env) *cli.Command {
	var opts execOptions
	return &cli.Command{
		Name: "exec", ArgsUsage: "NAME [flags] -- COMMAND...", Usage: "Run a command in a sandbox",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags: append([]cli.Flag{
			textFlag(&opts.cwd, "cwd", "run the command in this `FOLDER` of the workspace").completes(files),
			repeated(&opts.env, "env,e", "set a variable, as `NAME[=VALUE]`"),
			toggle(&opts.tty, "tty,t", "give the command a terminal even if foundry has none"),
			toggle(&opts.noTTY, "no-tty,T", "give the command no terminal"),
			toggle(&opts.detach, "detach,d", "leave the command running as a job, and print the job's number"),
			userCommand(&opts.command, 1),
		}, opts.flags(env)...),
		Action: env.action(1, 1, opts.withExitCode("exec", opts.run)),
	}
}

func (opts *execOptions) run(ctx context.Context, env *Env, args []string) (int, error) {
	if opts.detach && opts.tty {
		return 0, misusef("a job has no terminal, so --detach takes no --tty")
	}
	variables, err := plan.ParseVariables(opts.env)
	if err != nil {
		return 0, err
	}
	if err := plan.CheckNoSecret(variables, credentials.Known(nil, env.Getenv)); err != nil {
		return 0, err
	}
	box, err := env.open(ctx, args[0])
	if err != nil {
		return 0, err
	}
	request := opts.request(env, nil)
	for name, value := range variables {
		request.Env = append(request.Env, name+"="+value)
	}
	if request.Dir = opts.cwd; opts.detach {
		return 0, startJob(ctx, env, box, request)
	}
	request.TakeTerminal = func(command *run.Command) (func() error, error) { return opts.takeTerminal(env, command) }
	result, err := newRunner(env, box.Host).Run(ctx, box, request)
	// A plain exec adds nothing: the gateway has told the command why, and other processes are refused things too.
	if !env.JSON && result.Approval == run.Never {
		result.Denials = nil
	}
	return opts.report(env, result, err)
}

// takeTerminal gives a command the keyboard, and a terminal of its own if it should have one.
func (opts *execOptions) takeTerminal(env *Env, command *run.Command) (release func() error, err error) {
	release = func() error { return nil }
	// Redaction would hold back the echo of each word as it is typed.
	plain := opts.noTTY || env.JSON || opts.redact
	if opts.tty || !plain && env.streams.Interactive() && terminal.IsTerminal(env.streams.Err) {
		release, err = takeTerminal(env, command)
	}
	if err != nil || !terminal.IsTerminal(env.streams.In) {
		return release, err
	}
	keys, restore := terminal.NewKeyboard(env.streams.In), release
	command.Stdin = keys
	return func() error { keys.Stop(); return restore() }, nil
}

// takeTerminal hands the user's terminal to command until release: every
// key goes to the sandbox, Ctrl-C included, and so does every change of size.
func takeTerminal(env *Env, command *run.Command) (release func() error, err error) {
	restore := func() error { return nil }
	if terminal.IsTerminal(env.streams.In) {
		if restore, err = env.printer.MakeRaw(); err != nil {
			return nil, err
		}
	}
	size := func() (size run.Size) {
		size.Columns, size.Rows = terminal.Size(env.streams.Out, env.streams.In)
		return size
	}
	changes, resizes, done := make(chan os.Signal, 1), make(chan run.Size), make(chan struct{})
	signal.Notify(changes, syscall.SIGWINCH)
	go func() {
		for range changes {
			select {
			case resizes <- size():
			case <-done:
			}
		}
	}()
	command.Terminal = &run.Terminal{Size: size(), Resizes: resizes}
	described := []string{"TERM=" + cmp.Or(env.Getenv("TERM"), "xterm-256color")}
	for _, name := range []string{"COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "NO_COLOR"} {
		if value := env.Getenv(name); value != "" {
			described = append(described, name+"="+value)
		}
	}
	command.Env = append(described, command.Env...)
	return func() error {
		signal.Stop(changes)
		close(changes)
		close(done)
		return restore()
	}, nil
}

// resetScreen undoes what a full-screen program had switched on when it was cut off: the alternate
// screen, mouse and focus reports, bracketed paste, extended keys, a hidden cursor and colours.
const resetScreen = "\x1b[?1049l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l" +
	"\x1b[>4m\x1b[?25h\x1b[0m"
