// Package progress carries what a long task has to say to whoever shows it.
// It prints nothing itself.
package progress

import (
	"fmt"
	"strings"
	"sync"
)

// Kind says how much an event matters.
type Kind int

// The kinds of event, from fleeting to lasting.
const (
	Detail  Kind = iota // a line of a tool's own progress, replaced by the next
	Output              // a line that a set-up command has printed
	Step                // a stage begins
	Note                // worth knowing
	Warning             // worth acting on
)

// Event is one thing to say. Its text may come from a sandbox or a server.
type Event struct {
	Kind Kind
	Text string
}

// Reporter receives events, from several goroutines at once. A nil Reporter
// discards them.
type Reporter func(Event)

// Step announces a stage.
func (r Reporter) Step(format string, args ...any) { r.send(Step, fmt.Sprintf(format, args...)) }

// Note says something worth knowing.
func (r Reporter) Note(format string, args ...any) { r.send(Note, fmt.Sprintf(format, args...)) }

// Warn says something worth acting on.
func (r Reporter) Warn(format string, args ...any) { r.send(Warning, fmt.Sprintf(format, args...)) }

// Detail passes on the last line of a tool's output.
func (r Reporter) Detail(output string) {
	lines := strings.FieldsFunc(output, func(c rune) bool { return c == '\r' || c == '\n' })
	if len(lines) > 0 {
		r.send(Detail, strings.TrimSpace(lines[len(lines)-1]))
	}
}

// Waiting returns the function that a lock calls when it has to wait for what.
func (r Reporter) Waiting(what string) func() {
	return func() { r.Step("Waiting for %s", what) }
}

func (r Reporter) send(kind Kind, text string) {
	if r != nil {
		r(Event{kind, text})
	}
}

// OnceEach passes on no note or warning twice.
func OnceEach(report Reporter) Reporter {
	var said sync.Map
	return func(event Event) {
		if event.Kind == Note || event.Kind == Warning {
			if _, again := said.LoadOrStore(event, true); again {
				return
			}
		}
		report(event)
	}
}
