// Package ui is the full-screen view of all sandboxes, and gathers what the live views show. It changes no sandbox
// itself: a key runs one of foundry's commands. It is not an API.
package ui

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"foundry/internal/record"
	"foundry/internal/terminal"
)

// Commands is what the view asks of the command line. Each call may block, and box is nil for a command that is
// about no sandbox.
type Commands interface {
	// Run runs foundry with no terminal, and returns all that it printed.
	Run(ctx context.Context, box *record.Sandbox, stdin string, args ...string) (output string, err error)
	// Interact runs foundry on the user's terminal.
	Interact(ctx context.Context, box *record.Sandbox, args ...string) error
	// FollowScreen and FollowDiff call show whenever the text may have changed, until they fail or ctx ends.
	FollowScreen(ctx context.Context, box *record.Sandbox, show func(string)) error
	FollowDiff(ctx context.Context, box *record.Sandbox, show func(string)) error
}

// ErrInterrupted means that the user left the view with Ctrl-C.
var ErrInterrupted = errors.New("interrupted")

// Run shows the view until the user leaves it. It then interrupts the commands that still run, and waits for them.
// dir is the checkout that a merge goes into, as the user should see it.
func Run(ctx context.Context, streams terminal.Streams, monitor *Monitor, commands Commands, dir string) error {
	ctx, cancel := context.WithCancel(ctx)
	var program *tea.Program
	var jobs sync.WaitGroup
	defer jobs.Wait()
	defer cancel()
	m := newModel(ctx, commands, dir, func(job func(send func(tea.Msg))) { jobs.Go(func() { job(program.Send) }) })
	program = tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(streams.In), tea.WithOutput(streams.Out),
		tea.WithoutSignalHandler(), tea.WithFPS(20),
		// Left to find the colours itself, the library would run tmux from the PATH.
		tea.WithColorProfile(colorprofile.Env(os.Environ())))

	// The view takes no message while the user is attached, and notices must go on meanwhile.
	latest := make(chan reading, 1)
	jobs.Go(func() {
		defer close(latest)
		monitor.follow(ctx, m.attached.isTo, func(now reading) {
			select {
			case <-latest:
			default:
			}
			latest <- now
		})
	})
	jobs.Go(func() {
		for now := range latest {
			program.Send(now)
		}
	})
	if _, err := program.Run(); err != nil {
		return errors.Join(context.Cause(ctx), unlessCancelled(ctx, err))
	}
	return m.exit
}

func unlessCancelled(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}

// onTerminal is a function that bubbletea runs once it has let go of the terminal.
type onTerminal func() error

func (run onTerminal) Run() error      { return run() }
func (onTerminal) SetStdin(io.Reader)  {}
func (onTerminal) SetStdout(io.Writer) {}
func (onTerminal) SetStderr(io.Writer) {}
