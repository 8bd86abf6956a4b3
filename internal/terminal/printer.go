package terminal

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"syscall"
)

// Printer writes results to stdout, and everything else to stderr. It is safe for concurrent use.
//
// It remembers a failure to write a result, so that a command can finish what it is doing
// and still not exit with 0.
type Printer struct {
	// Paint colours text for stdout, and PaintErr for stderr.
	Paint, PaintErr Painter
	// ShowsOutput makes the lines of set-up commands last. Otherwise they pass like a tool's progress.
	ShowsOutput atomic.Bool

	streams     Streams
	printedJSON atomic.Bool
	stdout      struct {
		sync.Mutex
		err error
	}
	stderr struct {
		sync.Mutex
		onProgress bool // the cursor is on a line of progress, which the next message replaces
		raw        bool // the terminal doesn't return the cursor after a newline
	}
}

// NewPrinter returns a printer for streams.
func NewPrinter(streams Streams) *Printer {
	return &Printer{Paint: streams.painter(streams.Out), PaintErr: streams.painter(streams.Err), streams: streams}
}

// Write prints part of a result. The caller escapes whatever may come from a sandbox.
func (p *Printer) Write(data []byte) (int, error) {
	p.Clear()
	p.stdout.Lock()
	defer p.stdout.Unlock()
	n, err := p.streams.Out.Write(data)
	if p.stdout.err == nil {
		p.stdout.err = err
	}
	return n, err
}

// Printf is Write with a format.
func (p *Printer) Printf(format string, args ...any) { fmt.Fprintf(p, format, args...) }

// Resultf prints one line of a result, and escapes it.
func (p *Printer) Resultf(format string, args ...any) {
	fmt.Fprintln(p, Escape(fmt.Sprintf(format, args...)))
}

// JSON prints value as the command's result.
func (p *Printer) JSON(value any) {
	encoder := json.NewEncoder(p)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	p.Fail(encoder.Encode(value))
	p.printedJSON.Store(true)
}

// PrintedJSON reports whether JSON was called.
func (p *Printer) PrintedJSON() bool { return p.printedJSON.Load() }

// Table prints t, fitted to the screen if there is one.
func (p *Printer) Table(t Table) {
	columns, _ := Size(p.streams.Out)
	if !IsTerminal(p.streams.Out) {
		columns = math.MaxInt // A program that reads it counts on every column.
	}
	p.Printf("%s", t.Render(columns, p.Paint))
}

// Fields are facts about one thing, each a name and a value.
type Fields [][2]string

// Add appends a field.
func (f *Fields) Add(name, value string) { *f = append(*f, [2]string{name, value}) }

// Fields prints a line for each field that has a value.
func (p *Printer) Fields(fields Fields) {
	width := 0
	for _, field := range fields {
		width = max(width, len(field[0]))
	}
	for _, field := range fields {
		if field[1] != "" {
			p.Printf("%-*s  %s\n", width+1, field[0]+":", Escape(field[1]))
		}
	}
}

// Fail records that the result is incomplete, if err is not nil.
func (p *Printer) Fail(err error) {
	p.stdout.Lock()
	defer p.stdout.Unlock()
	if !errors.Is(p.stdout.err, err) {
		p.stdout.err = errors.Join(p.stdout.err, err)
	}
}

// Failure says why the result is incomplete, or is nil.
func (p *Printer) Failure() error {
	p.stdout.Lock()
	defer p.stdout.Unlock()
	// A reader that has seen enough, such as head, is no failure.
	if p.stdout.err == nil || errors.Is(p.stdout.err, syscall.EPIPE) {
		return nil
	}
	return fmt.Errorf("write the result: %w", p.stdout.err)
}
