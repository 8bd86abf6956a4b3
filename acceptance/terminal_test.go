//go:build acceptance

package acceptance

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/creack/pty"
)

const (
	keyInterrupt = "\x03"
	keyDetach    = "\x1c"
)

// A terminal is a pty of 100 by 30 with a program on it.
type terminal struct {
	w      *world
	cmd    *exec.Cmd
	pty    *os.File
	screen output
	read   int // how much of screen has been matched
}

// terminal runs foundry on a terminal.
func (w *world) terminal(args ...string) *terminal {
	w.t.Helper()
	term := &terminal{w: w, cmd: w.command(w.bin, args...)}
	var err error
	term.pty, err = pty.StartWithSize(term.cmd, &pty.Winsize{Cols: 100, Rows: 30})
	check(w.t, err)
	copied := make(chan error, 1)
	go func() {
		_, err := io.Copy(&term.screen, term.pty)
		copied <- err
	}()
	w.t.Cleanup(func() {
		if term.cmd.ProcessState == nil {
			check(w.t, term.cmd.Process.Kill())
			term.wait()
		}
		check(w.t, term.pty.Close())
		// Linux reports the far end's closing as EIO.
		if err := <-copied; !errors.Is(err, syscall.EIO) && !errors.Is(err, os.ErrClosed) {
			check(w.t, err)
		}
	})
	return term
}

func (term *terminal) send(keys string) {
	term.w.t.Helper()
	_, err := term.pty.WriteString(keys)
	check(term.w.t, err)
}

// expect waits for text to follow whatever it matched last. The terminal echoes
// what is typed, so wait for something that the program has to work out.
func (term *terminal) expect(text string) {
	term.w.t.Helper()
	if !poll(waitLimit, func() bool { return strings.Contains(term.screen.String()[term.read:], text) }) {
		term.w.t.Fatalf("the terminal never showed %q:\n%q", text, term.screen.String())
	}
	term.read += strings.Index(term.screen.String()[term.read:], text) + len(text)
}

// wait returns the program's exit code.
func (term *terminal) wait() int {
	term.w.t.Helper()
	return term.w.exitCode(term.cmd)
}

// finish types keys that have to end the program with success.
func (term *terminal) finish(keys string) {
	term.w.t.Helper()
	term.send(keys)
	if code := term.wait(); code != 0 {
		term.w.t.Fatalf("exited %d:\n%q", code, term.screen.String())
	}
}

// prompt waits for the shell of the named sandbox.
func (term *terminal) prompt(name string) *terminal {
	term.w.t.Helper()
	term.expect("[" + name + "]")
	return term
}
