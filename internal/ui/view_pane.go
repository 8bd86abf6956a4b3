package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"foundry/internal/approvals"
	"foundry/internal/terminal"
)

func (m *model) paneView(l layout) []string {
	width := l.paneWidth - 2
	row, selected := m.list.current()
	var text []string
	switch {
	case m.pane.tab == approvalsTab:
		text = wrapAll(questionLines(m.questions()), width, wrapWords)
	case m.pane.tab == resultsTab && len(m.actions.history) == 0:
		text = []string{faint.on("What the keys' commands print appears here.")}
	case m.pane.tab == resultsTab:
		text = wrapAll(m.actions.history, width, wrapWords)
	default:
		text = m.pane.followed(width)
	}
	shown, first := m.pane.window(text, l.paneHeight)
	position := ""
	if len(shown) < len(text) {
		position = faint.on(fmt.Sprintf(" %d-%d of %d, PgUp PgDn ", first+1, first+len(shown), len(text)))
	}
	about := []string{m.list.whyNoSelection(m.loaded), ""}
	if selected {
		about = []string{summary(row), lastWord(row)}
	}
	about = append(about, faint.on(strings.Repeat("┄", width)))
	// A sandbox draws what it likes, but always to the right of a border.
	margin := " "
	if !l.sideBySide && m.pane.tab <= diffTab {
		margin = faint.on("│")
	}
	tabs := m.pane.tabs(len(m.questions()))
	lines := slices.Concat([]string{rule(tabs, position, l.paneWidth)}, indented(about), prefixed(margin, shown))
	return padded(lines, l.paneHeight+paneHeading)
}

func (l *list) whyNoSelection(loaded bool) string {
	switch {
	case !loaded:
		return "Reading…"
	case len(l.all) == 0:
		return "There are no sandboxes. Press n to make one."
	case len(l.shown) == 0:
		return "No sandbox matches. Esc shows them all."
	}
	return "The selected sandbox has left the list. Choose another with ↑ or ↓."
}

func (p *pane) tabs(questions int) (line string) {
	names := [tabCount]string{"Screen", "Diff", "Approvals", "Results"}
	if questions > 0 {
		names[approvalsTab] += fmt.Sprintf(" %d", questions)
	}
	for i, name := range names {
		look := faint
		if tab(i) == p.tab {
			look = bold.and(reverse)
		}
		line += look.on(" " + name + " ")
	}
	return " " + line + " "
}

func summary(row Row) string {
	parts := []string{describeWork(row.Work)}
	for _, port := range row.ports() {
		if port.Host != 0 {
			parts = append(parts, fmt.Sprintf(":%d at localhost:%d", port.Sandbox, port.Host))
		} else {
			parts = append(parts, fmt.Sprintf(":%d", port.Sandbox))
		}
	}
	parts = append(parts, row.Agent.Name, row.Branch)
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	return bold.on(terminal.Escape(row.Name)) + "  " + faint.on(oneLine(strings.Join(parts, " · ")))
}

// lastWord is what is wrong with a sandbox, or else what its agent last said.
func lastWord(row Row) string {
	switch code := row.Agent.ExitCode; {
	case len(row.Problems) > 0:
		return red.on(oneLine(row.Problems[0].Message)) + " " + faint.on(oneLine(row.Problems[0].Hint))
	case code != nil && *code != 0:
		return red.on(fmt.Sprintf("exit code %d", *code)) + " " + oneLine(row.Agent.Message)
	case row.Agent.Message != "":
		return yellow.on("» " + oneLine(row.Agent.Message))
	}
	return faint.on(oneLine(cmp.Or(row.Agent.Task, row.command)))
}

func questionLines(items []approvals.Item) (lines []string) {
	for _, item := range items {
		state := magenta.on("waits  ")
		if !item.Waiting {
			state = faint.on("refused")
		}
		wish := item.Question.Action()
		if len(item.Question.Command) > 0 {
			wish += ": " + item.Subject
		}
		const longest = 200
		lines = append(lines, state+"  "+bold.on(terminal.Escape(item.Sandbox))+" wants to "+
			strings.TrimRight(fit(terminal.Escape(wish), longest), " "))
	}
	last := "Press p to read and answer them."
	if len(lines) == 0 {
		last = "Nothing waits for approval."
	}
	return append(lines, faint.on(last))
}
