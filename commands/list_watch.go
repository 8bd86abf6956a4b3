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

	"golang.org/x/term"

	"foundry/internal/fault"
	"foundry/internal/sandbox"
)

const redrawEvery = 2 * time.Second

// watchList shows the live view until the user ends it.
func (e *Env) watchList(ctx context.Context, filter sandbox.Filter) (err error) {
	if !e.onTerminal() || !e.isScreen(e.out) {
		return fault.New("no_terminal", "list --watch needs a terminal").Hint("in a script, call `foundry list --json` in a loop")
	}
	found, err := e.Manager()
	if err != nil {
		return err
	}
	view := &liveView{env: e, home: found.Home, filter: filter}
	before, err := term.MakeRaw(int(e.in.Fd()))
	if err != nil {
		return fmt.Errorf("take over the terminal: %w", err)
	}
	// The other screen, with no cursor and no wrapping of long lines.
	e.printf("\x1b[?1049h\x1b[?25l\x1b[?7l")
	defer func() {
		e.printf("\x1b[?7h\x1b[?25h\x1b[?1049l")
		err = errors.Join(err, term.Restore(int(e.in.Fd()), before))
	}()
	watching, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() { end(e.awaitQuit()) }()
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	for watching.Err() == nil {
		t, problem, err := view.look(watching)
		if err != nil {
			end(err)
		} else if watching.Err() == nil {
			e.drawLive(t, problem)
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
func (e *Env) awaitQuit() error {
	const ctrlC, ctrlD = 3, 4
	for key := []byte{0}; ; {
		if _, err := e.in.Read(key); err != nil {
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

func (e *Env) drawLive(t table, problem string) {
	size, paint := e.terminalSize(), e.painter(e.out)
	footer := plural(len(t.rows), "sandbox")
	const otherLines = 4
	if room := max(size.Rows-otherLines, 1); len(t.rows) > room {
		footer += fmt.Sprintf(", %d not shown", len(t.rows)-room)
		t.rows = t.rows[:room]
	}
	footer += " at " + time.Now().Format(time.TimeOnly) + ". q leaves; `foundry approvals` answers what is asked."
	screen := t.render(size.Columns, paint) + "\n" + paint(faint, footer) + "\n" + paint(yellow, escape(problem))
	e.printf("\x1b[H%s\x1b[J", strings.ReplaceAll(screen, "\n", "\x1b[K\r\n"))
}
