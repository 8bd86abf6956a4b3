package progress

import (
	"bytes"
	"strings"
	"sync"
)

// A sandbox can print without end, so only this much of a command's output lasts.
const (
	mostLines   = 10_000
	longestLine = 2_000
)

// Lines reports what a command writes, as one Output event for each line. Several goroutines may write to it.
type Lines struct {
	report Reporter
	label  string

	lock    sync.Mutex
	pending []byte
	// returned says that a carriage return has come, so that further text replaces pending.
	returned bool
	shown    int
}

// Lines returns a writer whose lines begin with label, which tells commands apart that run side by side.
func (r Reporter) Lines(label string) *Lines { return &Lines{report: r, label: label} }

func (l *Lines) Write(data []byte) (int, error) {
	l.lock.Lock()
	defer l.lock.Unlock()
	for _, c := range data {
		switch {
		case c == '\n':
			l.endLine()
		case c == '\r':
			l.returned = true
		case l.returned:
			l.pending, l.returned = append(l.pending[:0], c), false
		case len(l.pending) <= longestLine:
			l.pending = append(l.pending, c)
		}
	}
	l.report.Detail(string(l.pending))
	return len(data), nil
}

// Flush reports a last line that has no newline.
func (l *Lines) Flush() {
	l.lock.Lock()
	defer l.lock.Unlock()
	l.endLine()
}

func (l *Lines) endLine() {
	line := string(bytes.TrimRight(l.pending, " \t"))
	if len(l.pending) > longestLine {
		line = strings.ToValidUTF8(string(l.pending[:longestLine]), "") + "..."
	}
	if l.pending, l.returned = l.pending[:0], false; line == "" {
		return
	}
	switch l.shown++; {
	case l.shown <= mostLines:
		l.report.send(Output, l.label+" | "+line)
	case l.shown == mostLines+1:
		l.report.send(Output, l.label+" | (the rest is not shown)")
	default:
		l.report.Detail(line)
	}
}
