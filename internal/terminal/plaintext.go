package terminal

import (
	"bytes"
	"io"
	"regexp"
	"strings"
)

// PlainText turns what a program wrote to a terminal into lines that can't control one.
type PlainText struct {
	to      io.Writer
	codes   *regexp.Regexp
	pending []byte
}

// NewPlainText returns a writer that passes its lines on to another.
func NewPlainText(to io.Writer) *PlainText {
	// Colours and movements, titles and links, character sets, and keypad modes.
	const codes = `\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\)|[()][0-9A-Z]|[=>78])`
	return &PlainText{to: to, codes: regexp.MustCompile(codes)}
}

func (p *PlainText) Write(data []byte) (int, error) {
	const longestLine = 1 << 20
	for line := range bytes.Lines(data) {
		if p.pending = append(p.pending, line...); line[len(line)-1] == '\n' || len(p.pending) > longestLine {
			if err := p.Flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(data), nil
}

// Flush passes on a last line that has no newline.
func (p *PlainText) Flush() error {
	if len(p.pending) == 0 {
		return nil
	}
	line := strings.TrimRight(p.codes.ReplaceAllString(string(p.pending), ""), "\r\n")
	p.pending = p.pending[:0]
	// Each state of a progress bar gets a line of its own, so that none hides another.
	states := strings.Split(strings.TrimLeft(line, "\r"), "\r")
	for i, state := range states {
		states[i] = EscapeKeepingTabs(state)
	}
	_, err := io.WriteString(p.to, strings.Join(states, "\n")+"\n")
	return err
}
