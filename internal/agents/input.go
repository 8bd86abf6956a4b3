package agents

import (
	"regexp"
	"slices"
	"strings"
)

// Input is how an agent's input box stands.
type Input int

// The states of an input box.
const (
	// InputCovered is any screen on which keys may go elsewhere: a dialog, a menu, a shell mode, or one not known.
	InputCovered Input = iota
	InputDraft
	InputEmpty
)

// Cursor is where a terminal's cursor is, counted from zero.
type Cursor struct {
	X, Y    int
	Visible bool
}

// ReadInput looks for an agent's input box in a screen that has tmux's codes for styles. No hook tells of a menu that
// a person has opened, or of a draft.
func ReadInput(agent, screen string, cursor Cursor) Input {
	lines, typed := plainLines(screen)
	if cursor.Y < 0 || cursor.Y >= len(lines) {
		return InputCovered
	}
	switch agent {
	case "claude":
		top, input := markedInput("❯", lines, typed, cursor)
		if top > 0 && isRule(lines[top-1]) {
			return input
		}
	case "codex":
		if _, input := markedInput("›", lines, typed, cursor); cursor.Visible {
			return input
		}
	case "gemini":
		return geminiInput(lines)
	case "opencode":
		if cursor.Visible {
			return opencodeInput(lines, cursor)
		}
	}
	return InputCovered
}

var (
	styledText = regexp.MustCompile(`\x1b\[([\d;:]*)m|\x1b\][^\x1b\a]*(?:\x1b\\|\a)|[^\x1b]+`)
	colourCode = regexp.MustCompile(`\b[345]8;(5;\d+|2;\d+;\d+;\d+)`)
)

// plainLines returns a screen's lines, and the same less their faint text, which is a hint and not a draft.
func plainLines(screen string) (all, typed []string) {
	var whole, strong strings.Builder
	faint := false
	for _, match := range styledText.FindAllStringSubmatch(strings.ReplaceAll(screen, "\u00a0", " "), -1) {
		if text := match[0]; text[0] != '\x1b' {
			if whole.WriteString(text); faint {
				text = strings.Repeat("\n", strings.Count(text, "\n"))
			}
			strong.WriteString(text)
		} else if text[1] == '[' {
			for code := range strings.SplitSeq(colourCode.ReplaceAllString(match[1], "39"), ";") {
				faint = code == "2" || faint && !slices.Contains([]string{"", "0", "22"}, code)
			}
		}
	}
	return strings.Split(whole.String(), "\n"), strings.Split(strong.String(), "\n")
}

func isRule(line string) bool { return strings.HasPrefix(line, "─") }

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// markedInput reads a box around the cursor whose first line, top, begins with mark, and whose others are indented.
func markedInput(mark string, lines, typed []string, cursor Cursor) (top int, _ Input) {
	const indent = "  "
	for top = cursor.Y; top > 0 && (lines[top] == "" || strings.HasPrefix(lines[top], indent)); {
		top--
	}
	hint, found := strings.CutPrefix(lines[top], mark)
	if !found || cursor.X < len(indent) {
		return top, InputCovered
	}
	draft := strings.TrimSpace(strings.TrimPrefix(typed[top], mark))
	// An agent that draws its own cursor does so on a hint's first letter.
	underCursor := !cursor.Visible && len([]rune(draft)) == 1 && strings.TrimSpace(hint) != draft
	goesOn := top+1 < len(lines) && !isRule(lines[top+1]) && !isBlank(lines[top+1])
	if cursor.Y > top || cursor.X > len(indent) || draft != "" && !underCursor || goesOn {
		return top, InputDraft
	}
	return top, InputEmpty
}

var geminiPrompt = regexp.MustCompile(`^ [>*] (  Type your message|  Press '(?:Esc|i)' for)?`)

// geminiInput has no cursor to go by. Earlier prompts look like the box, but have no rule shortly above them.
func geminiInput(lines []string) Input {
	const nearby = 6
	for y, line := range slices.Backward(lines) {
		match := geminiPrompt.FindStringSubmatch(line + " ")
		switch {
		case strings.HasPrefix(line, "╰"), match != nil && !slices.ContainsFunc(lines[max(0, y-nearby):y], isRule):
			return InputCovered
		case match != nil && match[1] != "":
			return InputEmpty
		case match != nil:
			return InputDraft
		}
	}
	return InputCovered
}

var opencodeFoot = regexp.MustCompile(`^( *)╹(▀*)`)

// opencodeInput reads a box with a bar on its left: a blank row, the text, a blank row, the mode, and a foot.
func opencodeInput(lines []string, cursor Cursor) Input {
	const margin, rowsAround = 3, 3
	foot := cursor.Y + slices.IndexFunc(lines[cursor.Y:], opencodeFoot.MatchString)
	if foot < cursor.Y+rowsAround {
		return InputCovered
	}
	match := opencodeFoot.FindStringSubmatch(lines[foot])
	var rows []string
	for _, line := range slices.Backward(lines[:foot]) {
		row, found := strings.CutPrefix(line, match[1]+"┃")
		if !found {
			break
		}
		// A side bar may follow. A theme with no background draws no foot to measure by.
		if cells, width := []rune(row), len([]rune(match[2])); width > 0 && len(cells) > width {
			row = string(cells[:width])
		}
		rows = append(rows, strings.TrimSpace(row))
	}
	switch {
	case cursor.Y < foot-len(rows) || cursor.X < len(match[1])+margin || strings.HasPrefix(rows[0]+" ", "Shell "):
		return InputCovered
	case len(rows) == rowsAround+1 && cursor.X == len(match[1])+margin &&
		(rows[2] == "" || strings.HasPrefix(rows[2], "Ask anything")):
		return InputEmpty
	}
	return InputDraft
}
