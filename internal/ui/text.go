package ui

import (
	"regexp"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"

	"foundry/internal/terminal"
)

// style is the parameters of a colour code. The sixteen basic colours follow the user's theme.
type style string

const (
	plain   style = "0"
	bold    style = "1"
	faint   style = "2"
	reverse style = "7"
	red     style = "31"
	green   style = "32"
	yellow  style = "33"
	magenta style = "35"
	accent  style = "36"
)

func (s style) on(text string) string {
	if text == "" {
		return ""
	}
	return "\x1b[" + string(s) + "m" + text + ansi.ResetStyle
}

func (s style) and(other style) style { return s + ";" + other }

var colourCode = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;:]{0,64}m`) })

// escapeKeepingColours makes a line safe to print, and of a known width.
func escapeKeepingColours(line string) string {
	line = strings.ReplaceAll(line, "\t", "    ")
	var out strings.Builder
	from := 0
	for _, code := range colourCode().FindAllStringIndex(line, -1) {
		out.WriteString(terminal.Escape(line[from:code[0]]) + line[code[0]:code[1]])
		from = code[1]
	}
	return out.String() + terminal.Escape(line[from:])
}

// oneLine makes a cell of text that may have many lines.
func oneLine(text string) string { return terminal.Escape(strings.Join(strings.Fields(text), " ")) }

// fit cuts or pads a line to a width. No colour goes on past it.
func fit(line string, width int) string {
	line = ansi.Truncate(line, max(width, 0), "…")
	if strings.Contains(line, "\x1b") {
		line += ansi.ResetStyle
	}
	return line + strings.Repeat(" ", max(width-ansi.StringWidth(line), 0))
}

// spread puts two texts at the ends of a line. The left one gives way.
func spread(left, right string, width int) string {
	return fit(fit(left, width-ansi.StringWidth(right)-1)+" "+right, width)
}

// rule is a horizontal line with a text near each end.
func rule(left, right string, width int) string {
	fill := max(width-ansi.StringWidth(left+right)-2, 0)
	return faint.on("─") + left + faint.on(strings.Repeat("─", fill)) + right + faint.on("─")
}

// wrapExactly breaks a line at the width, and keeps every character.
func wrapExactly(line string, width int) []string {
	return splitKeepingColours(ansi.Hardwrap(line, width, true))
}

func wrapWords(line string, width int) []string {
	return splitKeepingColours(ansi.Wrap(line, width, ""))
}

// splitKeepingColours begins each line with the last colour codes of those before it.
func splitKeepingColours(text string) []string {
	const mostCodes = 8
	lines := strings.Split(text, "\n")
	for i := 1; i < len(lines); i++ {
		codes := colourCode().FindAllString(lines[i-1], -1)
		lines[i] = strings.Join(codes[max(0, len(codes)-mostCodes):], "") + lines[i]
	}
	return lines
}

func wrapAll(lines []string, width int, wrap func(string, int) []string) (wrapped []string) {
	for _, line := range lines {
		wrapped = append(wrapped, wrap(line, width)...)
	}
	return wrapped
}

// fitScreen makes a wider terminal's screen readable. It shortens the rules and the padding of a line that is too
// wide, wraps what is left, and leaves one of several empty lines.
func fitScreen(screen []string, width int) (lines []string) {
	gap := false
	for _, line := range screen {
		if strings.TrimSpace(ansi.Strip(line)) == "" {
			gap = len(lines) > 0
			continue
		}
		if gap {
			lines, gap = append(lines, ""), false
		}
		lines = append(lines, wrapWords(shortenRuns(line, ansi.StringWidth(line)-width), width)...)
	}
	return lines
}

// shortenRuns takes up to excess characters out of long runs of a space or a line-drawing character, from the right.
func shortenRuns(line string, excess int) string {
	const shortest = 2
	runes := []rune(line)
	for i := len(runes) - 1; i >= shortest && excess > 0; i-- {
		c := runes[i]
		if (c == ' ' || c >= '─' && c <= '▟') && runes[i-1] == c && runes[i-shortest] == c {
			runes[i] = 0
			excess--
		}
	}
	return strings.ReplaceAll(string(runes), "\x00", "")
}
