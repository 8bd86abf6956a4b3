package terminal

import (
	"bytes"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Escape makes text safe for a terminal. It spells out control characters, characters
// that reorder text, and bytes that are not UTF-8.
func Escape(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		c, size := utf8.DecodeRuneInString(text)
		if c == utf8.RuneError && size == 1 || unicode.In(c, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// EscapeKeepingTabs is Escape for a line of a file or of a program's output.
func EscapeKeepingTabs(line string) string {
	parts := strings.Split(line, "\t")
	for i, part := range parts {
		parts[i] = Escape(part)
	}
	return strings.Join(parts, "\t")
}

// escapeLines is Escape for text of several lines. It indents the later ones,
// so that none can pass for a message of foundry's own.
func escapeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Escape(strings.TrimSuffix(line, "\r"))
	}
	return strings.Join(lines, "\n  ")
}

// PlainText turns what a program wrote to a terminal into lines that can't control one.
type PlainText struct {
	to      io.Writer
	pending []byte
}

// NewPlainText returns a writer that passes its lines on to another.
func NewPlainText(to io.Writer) *PlainText { return &PlainText{to: to} }

// terminalCodes matches colours and movements, titles and links, character sets, and keypad modes.
var terminalCodes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\)|[()][0-9A-Z]|[=>78])`)
})

func withoutCodes(text string) string { return terminalCodes().ReplaceAllString(text, "") }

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
	line := strings.TrimRight(withoutCodes(string(p.pending)), "\r\n")
	p.pending = p.pending[:0]
	// Each state of a progress bar gets a line of its own, so that none hides another.
	states := strings.Split(strings.TrimLeft(line, "\r"), "\r")
	for i, state := range states {
		states[i] = EscapeKeepingTabs(state)
	}
	_, err := io.WriteString(p.to, strings.Join(states, "\n")+"\n")
	return err
}
