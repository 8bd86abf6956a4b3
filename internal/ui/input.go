package ui

import (
	"slices"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"foundry/internal/terminal"
)

// input is a line that the user types or pastes into.
type input struct {
	// verb says what Enter does.
	verb, label string
	text        []rune
	cursor      int
	// changed may be nil.
	changed func(text string)
	closed  func(text string, entered bool)
}

func newInput(verb, label, text string, changed func(string), closed func(string, bool)) *input {
	runes := []rune(text)
	return &input{verb: verb, label: label, text: runes, cursor: len(runes), changed: changed, closed: closed}
}

// press reports whether the key has closed the input.
func (in *input) press(key tea.KeyPressMsg) (closed bool) {
	switch name := key.String(); name {
	case "enter", "esc", "ctrl+c":
		in.closed(string(in.text), name == "enter")
		return true
	case "left":
		in.cursor = max(in.cursor-1, 0)
	case "right":
		in.cursor = min(in.cursor+1, len(in.text))
	case "home", "ctrl+a":
		in.cursor = 0
	case "end", "ctrl+e":
		in.cursor = len(in.text)
	case "backspace", "ctrl+h":
		in.replace(max(in.cursor-1, 0), in.cursor, "")
	case "delete":
		in.replace(in.cursor, min(in.cursor+1, len(in.text)), "")
	case "ctrl+w":
		before := strings.TrimRightFunc(string(in.text[:in.cursor]), unicode.IsSpace)
		before = strings.TrimRightFunc(before, func(c rune) bool { return !unicode.IsSpace(c) })
		in.replace(len([]rune(before)), in.cursor, "")
	case "ctrl+u":
		in.replace(0, in.cursor, "")
	default:
		in.insert(key.Text)
	}
	return false
}

// insert takes the carriage returns that a terminal pastes for newlines.
func (in *input) insert(text string) {
	in.replace(in.cursor, in.cursor, strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
}

func (in *input) replace(from, to int, with string) {
	runes := []rune(with)
	in.text, in.cursor = slices.Replace(in.text, from, to, runes...), from+len(runes)
	if in.changed != nil {
		in.changed(string(in.text))
	}
}

// view shows the text around the cursor.
func (in *input) view(width int) string {
	part := func(from, to int) string {
		text := string(in.text[max(from, 0):min(to, len(in.text))])
		return terminal.Escape(strings.ReplaceAll(text, "\n", "↵"))
	}
	label := " " + ansi.Truncate(terminal.Escape(in.label), width/3, "…") + ": "
	before, under, after := part(in.cursor-width, in.cursor), " ", ""
	if in.cursor < len(in.text) {
		under, after = part(in.cursor, in.cursor+1), part(in.cursor+1, in.cursor+width)
	}
	if over := ansi.StringWidth(label+before+under) + 1 - width; over > 0 {
		before = ansi.TruncateLeft(before, over+1, "…")
	}
	return accent.on(label) + before + reverse.on(under) + after
}
