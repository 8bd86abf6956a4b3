// Package screen turns what a program wrote to a terminal into the lines that a person saw. All its input is hostile:
// the lines that it draws hold nothing but text and colours. It knows nothing of sandboxes, and is not an API.
package screen

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/vt"
)

// Size is a terminal's size in characters.
type Size struct{ Columns, Rows int }

const mostColumns, mostRows = 500, 200

// Bounded is the nearest size that can be drawn.
func (s Size) Bounded() Size {
	return Size{min(max(s.Columns, 2), mostColumns), min(max(s.Rows, 2), mostRows)}
}

// Render returns the rows that a terminal shows after text, less the blank ones at the end. With colour, each row
// sets its own colours, and resets them at its end.
func Render(ctx context.Context, text []byte, size Size, colour bool) (rows []string, err error) {
	defer catch(&err)
	t := newTerminal(size.Bounded(), colour)
	text = bytes.ReplaceAll(bytes.TrimSuffix(text, []byte("\n")), []byte("\n"), []byte("\r\n"))
	_, err = eachToken(ctx, text, func(token []byte) {
		t.draw(token)
		t.ClearScrollback()
	})
	return withoutBlankEnd(t.rows()), err
}

// eachToken returns the end of data that is no whole token yet.
func eachToken(ctx context.Context, data []byte, use func(token []byte)) (rest []byte, err error) {
	for len(data) > 0 && ctx.Err() == nil {
		length := tokenLength(data)
		if length == 0 {
			break
		}
		use(data[:length])
		data = data[length:]
	}
	return data, context.Cause(ctx)
}

// catch keeps a fault of the emulator's, which a sandbox could search for, from ending `ui` or the MCP server.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the output can't be drawn: %v", cause)
	}
}

// terminal is an emulator that gets only the codes that draw. It would block on a query, since nobody reads its
// answers, keep any number of modes and links, and repeat a character two billion times.
type terminal struct {
	*vt.Emulator
	colour bool
}

func newTerminal(size Size, colour bool) terminal {
	return terminal{vt.NewEmulator(size.Columns, size.Rows), colour}
}

func (t terminal) draw(token []byte) {
	switch {
	case token[0] != escape:
		// A stray byte could begin a code.
		token = bytes.ToValidUTF8(token, []byte(string(unicode.ReplacementChar)))
		// In tmux, letters between SO and SI draw lines.
		token = bytes.ReplaceAll(token, []byte("\x0e"), []byte("\x1b(0"))
		token = bytes.ReplaceAll(token, []byte("\x0f"), []byte("\x1b(B"))
	case !t.obeys(token):
		return
	case string(token) == "\x1b[u":
		token = []byte("\x1b8") // the same, in the form that the emulator knows
	}
	_, _ = t.Write(token) // It fails only once it is closed.
}

func (t terminal) obeys(code []byte) bool {
	switch c := parseControl(code); {
	case c.private:
		return string(c.numbers) == "7" && (c.final == 'h' || c.final == 'l') // wrapping
	case c.final == 'm':
		return t.colour
	case c.final != 0:
		return strings.IndexByte("@ABCDEFGHIJKLMPSTXZ`abdefrsu", c.final) >= 0 && c.number(0) <= 2*mostColumns
	}
	return slices.Contains([]string{"7", "8", "D", "M", "c", "(0", "(B"}, string(code[1:]))
}

func (t terminal) rows() []string {
	rows := make([]string, t.Height())
	for y := range rows {
		rows[y] = t.text(t.Width(), func(x int) *uv.Cell { return t.CellAt(x, y) })
	}
	return rows
}

// text draws a row of cells.
func (t terminal) text(width int, cellAt func(x int) *uv.Cell) string {
	if t.colour {
		cells := make(uv.Line, width)
		for x := range cells {
			cells[x] = *cellAt(x)
			cells[x].Content = safe(cells[x].Content)
			cells[x].Style.Attrs &^= uv.AttrBlink | uv.AttrRapidBlink | uv.AttrConceal
		}
		return strings.TrimRight(cells.Render(), " ")
	}
	row := make([]byte, 0, 2*mostColumns)
	for x := range width {
		if content := cellAt(x).Content; len(content) == 1 && content[0] >= ' ' && content[0] <= '~' {
			row = append(row, content[0])
		} else {
			row = append(row, safe(content)...)
		}
	}
	return string(bytes.TrimRight(row, " "))
}

func safe(content string) string {
	const longest = 64 // bytes, which is more than any emoji has
	if len(content) > longest || strings.ContainsFunc(content, isUnsafe) {
		return string(unicode.ReplacementChar)
	}
	return content
}

// isUnsafe is true of control characters, and of those that reorder text.
func isUnsafe(c rune) bool {
	return unicode.IsControl(c) || c > unicode.MaxLatin1 && unicode.In(c, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func withoutBlankEnd(lines []string) []string {
	for len(lines) > 0 && lines[len(lines)-1] == "" {
		lines = lines[:len(lines)-1]
	}
	return lines
}
