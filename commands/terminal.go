package commands

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"foundry/compose"
	"foundry/internal/run"
)

// streams are foundry's own, for a command in a sandbox to use.
func (e *Env) streams() compose.Streams {
	return compose.Streams{Stdin: e.in, Stdout: e.out, Stderr: e.errOut}
}

// withTerminal hands the user's terminal to run for as long as use takes: every
// key goes to the sandbox, Ctrl-C included, and so does every change of size.
func (e *Env) withTerminal(command run.Command, use func(run.Command) (int, error)) (code int, err error) {
	if isTerminal(e.in) {
		fd := int(e.in.Fd())
		before, failure := term.MakeRaw(fd)
		if failure != nil {
			return 0, fmt.Errorf("take over the terminal: %w", failure)
		}
		e.progress.setRaw(true)
		defer func() {
			e.progress.setRaw(false)
			err = errors.Join(err, term.Restore(fd, before))
		}()
	}
	changes, resizes, done := make(chan os.Signal, 1), make(chan run.Size), make(chan struct{})
	signal.Notify(changes, syscall.SIGWINCH)
	defer signal.Stop(changes)
	defer close(done)
	go func() {
		for {
			select {
			case <-changes:
				select {
				case resizes <- e.terminalSize():
				case <-done:
				}
			case <-done:
				return
			}
		}
	}()
	command.Terminal = &run.Terminal{Size: e.terminalSize(), Resizes: resizes}
	described := []string{"TERM=" + cmp.Or(e.Getenv("TERM"), "xterm-256color")}
	for _, name := range []string{"COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "NO_COLOR"} {
		if value := e.Getenv(name); value != "" {
			described = append(described, name+"="+value)
		}
	}
	command.Env = append(described, command.Env...)
	return use(command)
}

func (e *Env) terminalSize() run.Size {
	for _, f := range []*os.File{e.out, e.in} {
		if columns, rows, err := term.GetSize(int(f.Fd())); err == nil && columns > 0 && rows > 0 {
			return run.Size{Columns: columns, Rows: rows}
		}
	}
	return run.Size{Columns: 80, Rows: 24}
}

// resetScreen undoes what a full-screen program had switched on when it was cut
// off: the other screen, mouse and focus reports, bracketed paste, extended keys.
func (e *Env) resetScreen() {
	fmt.Fprint(e.out, "\x1b[?1049l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[>4m\x1b[?25h\x1b[0m")
}
