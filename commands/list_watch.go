package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"foundry/internal/fault"
	"foundry/internal/sandbox"
	"foundry/internal/terminal"
)

const redrawEvery = 2 * time.Second

// watchList shows the live view until the user ends it.
func watchList(ctx context.Context, env *Env, filter sandbox.Filter) (err error) {
	if !env.streams.Interactive() || !env.streams.IsScreen(env.streams.Out) {
		return fault.New("no_terminal", "list --watch needs a terminal").
			Hint("in a script, call `foundry list --json` in a loop")
	}
	found, err := env.Host()
	if err != nil {
		return err
	}
	view := &liveView{env: env, home: found.Home, filter: filter}
	restore, err := env.printer.MakeRaw()
	if err != nil {
		return err
	}
	// The alternate screen, with no cursor and no wrapping of long lines.
	env.printer.Printf("\x1b[?1049h\x1b[?25l\x1b[?7l")
	defer func() {
		env.printer.Printf("\x1b[?7h\x1b[?25h\x1b[?1049l")
		err = errors.Join(err, restore())
	}()
	watching, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() { end(awaitQuit(env)) }()
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	for watching.Err() == nil {
		t, problem, err := view.read(watching)
		if err != nil {
			end(err)
		} else if watching.Err() == nil {
			drawLive(env, t, problem)
		}
		select {
		case <-watching.Done():
		case <-resized:
		case <-time.After(redrawEvery):
		}
	}
	return context.Cause(watching)
}

// awaitQuit reads keys until one of them ends the view.
func awaitQuit(env *Env) error {
	const ctrlC, ctrlD = 3, 4
	for key := []byte{0}; ; {
		if _, err := env.streams.In.Read(key); err != nil {
			return fmt.Errorf("read the terminal: %w", err)
		}
		switch key[0] {
		case 'q', ctrlD:
			return &exitError{}
		case ctrlC:
			return &exitError{code: exitInterrupted}
		}
	}
}

func drawLive(env *Env, t terminal.Table, problem string) {
	paint := env.printer.Paint
	columns, rows := terminal.Size(env.streams.Out)
	footer := plural(len(t.Rows), "sandbox")
	const otherLines = 4
	if room := max(rows-otherLines, 1); len(t.Rows) > room {
		footer += fmt.Sprintf(", %d not shown", len(t.Rows)-room)
		t.Rows = t.Rows[:room]
	}
	footer += " at " + time.Now().Format(time.TimeOnly) + ". q leaves; `foundry approvals` answers what is asked."
	footer = paint(terminal.Faint, footer) + "\n" + paint(terminal.Yellow, terminal.Escape(problem))
	screen := t.Render(columns, paint) + "\n" + footer
	env.printer.Printf("\x1b[H%s\x1b[J", strings.ReplaceAll(screen, "\n", "\x1b[K\r\n"))
}
