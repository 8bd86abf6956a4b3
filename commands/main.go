// Package commands is foundry's command line. Each command is a cli.Command in a file of its own, or of its twin: a
// type for its options, its flags, and a run function that calls a use case and prints. Its long help is in help/.
//
// A run function never sees the CLI library, and nothing here rolls back or decides what happens to a sandbox.
// This is the only package that names a concrete back end.
package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"foundry/internal/confine/jail"
	"foundry/internal/confine/job"
	"foundry/internal/earlygc"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/guest"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/terminal"
	"foundry/internal/watch"
	"foundry/network/relay"
	"foundry/state"
)

// The exit codes that every command shares.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// Main runs foundry with the arguments after its name, and returns the exit code.
func Main(build Build, args []string) int {
	if code, named := guest.RunNamed(os.Args); named {
		return code
	}
	env := newEnv(build, terminal.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr, Getenv: os.Getenv})
	// foundry also starts itself, as one of these helper processes.
	lasting := []string{job.Argument, run.JobArgument, gatewayd.Argument, gatewayd.PodArgument}
	if len(args) > 0 && slices.Contains(lasting, args[0]) {
		earlygc.Undo()
	}
	switch ctx := context.Background(); {
	case len(args) > 0 && (args[0] == relay.Argument || args[0] == guest.MainArgument):
		return finish(ctx, env, guest.Main(args))
	case len(args) > 0 && args[0] == job.Argument:
		return finish(ctx, env, job.Supervise(args[1:]))
	case len(args) > 0 && args[0] == jail.PremountArgument:
		return finish(ctx, env, jail.Premount(args[1:]))
	case len(args) == 3 && args[0] == run.JobArgument:
		host := newHost(state.Home(args[1]), os.Getenv, nil)
		return finish(ctx, env, run.SuperviseJob(ctx, host, args[2], os.Stdin, os.Stdout))
	case len(args) == 2 && args[0] == gatewayd.PodArgument:
		return finish(ctx, env, gatewayd.ServePod(ctx, relay.Fingerprint(args[1])))
	case len(args) == 3 && args[0] == gatewayd.Argument:
		return finish(ctx, env, watch.ServeGateway(ctx, newHost(state.Home(args[1]), os.Getenv, nil), args[2]))
	}
	// Under `env -i` there is no PATH, and Go has no default for it as a shell does.
	if os.Getenv("PATH") == "" {
		if err := os.Setenv("PATH", "/usr/local/bin:/opt/homebrew/bin:/usr/bin:/bin"); err != nil {
			return finish(context.Background(), env, err)
		}
	}
	ctx, stop := env.interrupts.watch()
	defer stop()
	env.Host = sync.OnceValues(func() (*record.Host, error) { return openHost(ctx, env) })
	return finish(ctx, env, runApp(ctx, env, newApp(env, allCommands(env)), args))
}

// exitError ends foundry with a code of the command's choosing. With no cause, nothing more is printed.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string { return fmt.Sprintf("exit code %d: %v", e.code, e.cause) }

// finish prints a failure, once, and chooses the exit code.
func finish(ctx context.Context, env *Env, err error) int {
	env.printer.Clear()
	code := exitFailed
	if exit, ok := errors.AsType[*exitError](err); ok {
		if code, err = exit.code, exit.cause; err == nil {
			return code
		}
	}
	if err == nil {
		if err = env.printer.Failure(); err == nil {
			return 0
		}
	}
	switch {
	case ctx.Err() != nil:
		code = exitInterrupted
		if !errors.Is(err, errInterrupted) {
			err = fmt.Errorf("%w: %w", errInterrupted, err)
		}
		err = fault.New(fault.Interrupted, "%w", err)
	case fault.CodeOf(err) == fault.Usage:
		code = exitUsage
	}
	env.printer.Error(err)
	if env.JSON && !env.printer.PrintedJSON() {
		env.printer.JSON(struct {
			Error *jsonError `json:"error"`
		}{errorJSON(err)})
	}
	return code
}
