package commands

import (
	"context"
	"os"
	"sync"

	"golang.org/x/term"

	"foundry/internal/approvals"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/sandbox"
	"foundry/state"
)

// Env is what commands work with.
type Env struct {
	Build  Build
	Getenv func(string) string
	// JSON says that --json was given.
	JSON bool

	// in, out and errOut are the process's own streams. Results go through stdout.
	in, out, errOut *os.File
	stdout          *output
	progress        *progressPrinter
	interrupts      interrupts
	printedJSON     bool
	// commandLine is the command's own words, as a preset stores them.
	commandLine CommandLine

	// Manager finds the foundry home on first use.
	Manager func() (*record.Host, error)
}

func newEnv(build Build) *Env {
	env := &Env{Build: build, Getenv: os.Getenv, in: os.Stdin, out: os.Stdout, errOut: os.Stderr}
	env.stdout = &output{to: env.out}
	env.progress = &progressPrinter{to: env.errOut, live: env.isScreen(env.errOut), paint: env.painter(env.errOut)}
	return env
}

// findManager sets Manager. Its first use recovers what killed commands have left half made.
func (e *Env) findManager(ctx context.Context) {
	e.Manager = sync.OnceValues(func() (*record.Host, error) {
		home, err := state.FindHome(e.Getenv)
		if err == nil {
			err = home.Open()
		}
		if err != nil {
			return nil, err
		}
		host := &record.Host{Home: home, Getenv: e.Getenv, Report: e.progress.show, Prompt: e.canAsk(), Commands: run.Runner{}}
		// Set-up commands and the tests of compare run side by side, and there is one terminal.
		var turn sync.Mutex
		host.Ask = func(ctx context.Context, q approvals.Question) (approvals.Answer, error) {
			turn.Lock()
			defer turn.Unlock()
			return e.askPerson(ctx, q)
		}
		sandbox.Recover(ctx, host)
		return host, nil
	})
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// isScreen reports whether f understands colours and cursor movement.
func (e *Env) isScreen(f *os.File) bool { return isTerminal(f) && e.Getenv("TERM") != "dumb" }

// canAsk reports whether a person can see a question and answer it.
func (e *Env) canAsk() bool { return isTerminal(e.in) && isTerminal(e.errOut) }

// onTerminal reports whether a program in a sandbox can be given the terminal.
func (e *Env) onTerminal() bool { return isTerminal(e.in) && isTerminal(e.out) }
