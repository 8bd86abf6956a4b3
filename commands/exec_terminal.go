package commands

import (
	"cmp"
	"os"
	"os/signal"
	"syscall"

	"foundry/internal/run"
	"foundry/internal/terminal"
)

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
