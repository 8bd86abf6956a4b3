package commands

import (
	"context"
	"sync"

	"foundry/internal/config"
	"foundry/internal/preset"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/terminal"
	"foundry/state"
)

// Env is what commands work with.
type Env struct {
	Build  Build
	Getenv func(string) string
	// JSON says that --json was given.
	JSON bool
	// Host finds the foundry home on first use.
	Host func() (*record.Host, error)

	streams    terminal.Streams
	printer    *terminal.Printer
	prompter   terminal.Prompter
	interrupts interrupts
	// asking is held while a question about a command or a host is on the terminal.
	asking sync.Mutex
	// commandLine is the command's own words, for a preset to store.
	commandLine preset.Line
	// backend is the value of --backend, which Getenv gives as the variable for that key.
	backend config.Backend
}

func newEnv(build Build, streams terminal.Streams) *Env {
	printer := terminal.NewPrinter(streams)
	env := &Env{Build: build, streams: streams, printer: printer, prompter: terminal.Prompter{Printer: printer}}
	env.Getenv = func(name string) string {
		if name == config.BackendVariable && env.backend != "" {
			return string(env.backend)
		}
		return streams.Getenv(name)
	}
	return env
}

// showSetUp is for a command whose job is to set a sandbox up. A program that reads JSON gets no such lines.
func (e *Env) showSetUp() { e.printer.ShowsOutput.Store(!e.JSON) }

// onHost is the run function of a command that begins by opening the foundry home.
func onHost(run func(context.Context, *Env, *record.Host, []string) error) runFunc {
	return func(ctx context.Context, env *Env, args []string) error {
		host, err := env.Host()
		if err != nil {
			return err
		}
		return run(ctx, env, host, args)
	}
}

// openHost opens the foundry home, and recovers what killed commands have left half done.
func openHost(ctx context.Context, env *Env) (*record.Host, error) {
	home, err := state.FindHome(env.Getenv)
	if err == nil {
		err = home.Open()
	}
	if err != nil {
		return nil, err
	}
	host := newHost(home, env.Getenv, env.printer.Report)
	host.Prompt, host.Commands = env.prompter.CanAsk(), newRunner(env, host)
	sandbox.Recover(ctx, host)
	return host, nil
}
