// Package terminal is how foundry talks to a person: it prints results, messages and tables, asks questions,
// and makes untrusted text safe to show. It knows nothing of sandboxes or commands. It never queries the
// terminal, and writes no escape sequence to a stream that isn't one.
package terminal

import (
	"os"

	"github.com/jedib0t/go-pretty/v6/text"
	"golang.org/x/term"
)

// Streams are a process's stdin, stdout and stderr, any of which may be a terminal.
type Streams struct {
	In, Out, Err *os.File
	Getenv       func(string) string
}

// IsTerminal reports whether f is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// IsScreen reports whether f understands colours and cursor movement.
func (s Streams) IsScreen(f *os.File) bool { return IsTerminal(f) && s.Getenv("TERM") != "dumb" }

// Interactive reports whether stdin and stdout are both terminals, so that a program can be handed them.
func (s Streams) Interactive() bool { return IsTerminal(s.In) && IsTerminal(s.Out) }

// Size returns the size of the first of files that is a terminal, or else 80 by 24.
func Size(files ...*os.File) (columns, rows int) {
	for _, f := range files {
		if columns, rows, err := term.GetSize(int(f.Fd())); err == nil && columns > 0 && rows > 0 {
			return columns, rows
		}
	}
	return 80, 24
}

// Colour is the colour of a piece of text.
type Colour = text.Color

// The colours that foundry uses.
const (
	Plain  = text.Reset
	Red    = text.FgRed
	Green  = text.FgGreen
	Yellow = text.FgYellow
	Faint  = text.Faint
)

// A Painter colours text for one stream, if that is a screen and the user wants colour.
type Painter func(Colour, string) string

// WantsColour reports whether f is a screen, and the user has not turned colour off.
func (s Streams) WantsColour(f *os.File) bool { return s.IsScreen(f) && s.Getenv("NO_COLOR") == "" }

func (s Streams) painter(f *os.File) Painter {
	wanted := s.WantsColour(f)
	return func(colour Colour, words string) string {
		if !wanted || colour == Plain {
			return words
		}
		return colour.EscapeSeq() + words + text.EscapeReset
	}
}
