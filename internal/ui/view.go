package ui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"foundry/internal/terminal"
)

const (
	narrowest, lowest = 60, 14
	// From this width on the pane is beside the list, and not below it.
	sideBySideFrom = 120
	// The pane begins with its tabs, two lines about the sandbox, and a rule.
	paneHeading = 4
	// mostFreshLines bounds what a result covers of the screen.
	mostFreshLines = 6
)

// layout is the room of each part. Around them are a line at the top and two at the bottom.
type layout struct {
	sideBySide            bool
	listWidth, listHeight int
	paneWidth, paneHeight int
}

func (m *model) layout() layout {
	body := m.height - 3
	if m.width >= sideBySideFrom {
		width := min(max(m.width/3, 50), 64)
		return layout{true, width, body, m.width - width - 1, body - paneHeading}
	}
	height := min(max(len(m.list.all), 1)+1, body*2/5)
	return layout{false, m.width, height, m.width, body - height - paneHeading}
}

func (m *model) fits() bool { return m.width >= narrowest && m.height >= lowest }

func (m *model) dialogHeight() int { return m.height - 8 }

// View implements tea.Model.
func (m *model) View() tea.View {
	lines := []string{fmt.Sprintf("This needs %dx%d.", narrowest, lowest)}
	if m.fits() {
		lines = slices.Concat([]string{m.header()}, m.body(), []string{m.statusLine(), m.keyLine()})
	}
	for i, line := range lines {
		lines[i] = fit(line, m.width)
	}
	view := tea.NewView(strings.Join(lines, "\n"))
	view.AltScreen = true
	return view
}

func (m *model) header() string {
	needy, working := 0, 0
	for _, row := range m.list.all {
		if rank := row.rank(); rank < rankWorking {
			needy++
		} else if rank == rankWorking {
			working++
		}
	}
	left := bold.and(reverse).and(accent).on(" foundry ") + "  " + terminal.Plural(len(m.list.all), "sandbox")
	if m.list.filter != "" {
		left += "  " + bold.on(fmt.Sprintf("%d with %q", len(m.list.shown), m.list.filter))
	}
	if needy > 0 {
		left += "  " + yellow.on(fmt.Sprintf("%d for you", needy))
	}
	if working > 0 {
		left += "  " + accent.on(fmt.Sprintf("%d working", working))
	}
	if m.dialog != nil {
		return left
	}
	return spread(left, keys("↑↓", "select", "tab", "pane", "/", "find"), m.width-1)
}

func (m *model) body() []string {
	if m.dialog != nil {
		return padded(m.dialog.frame(m.width, m.dialogHeight()), m.height-3)
	}
	l := m.layout()
	var lines []string
	if pane := m.paneView(l); l.sideBySide {
		lines = padded(m.list.cards(l.listWidth, l.listHeight), l.listHeight)
		for i, line := range lines {
			border := "│"
			if i == 0 {
				border = "┌"
			}
			lines[i] = fit(line, l.listWidth) + faint.on(border) + pane[i]
		}
	} else {
		lines = append(padded(m.list.table(l.listWidth, l.listHeight), l.listHeight), pane...)
	}
	if fresh := wrapAll(m.actions.fresh, m.width-2, wrapWords); len(fresh) > 0 {
		more := ""
		if len(fresh) > mostFreshLines {
			fresh, more = fresh[:mostFreshLines], yellow.on(" more in the tab Results ")
		}
		cover := append([]string{rule("", more, m.width)}, indented(fresh)...)
		copy(lines[len(lines)-len(cover):], cover)
	}
	return lines
}

// frame puts the title above the text, and the answers below it.
func (d *dialog) frame(width, height int) []string {
	title := " " + bold.and(yellow).on(terminal.Escape(d.title)) + " "
	lines := append([]string{"", rule(title, "", width), ""}, indented(d.view(width-2, height))...)
	answers := ""
	for _, c := range d.offered() {
		answers += strings.NewReplacer("[", "\x1b[1;36m[", "]", "]\x1b[m").Replace(c.label) + "  "
	}
	return append(lines, "", " "+answers)
}

func (m *model) statusLine() string {
	if m.input != nil {
		return m.input.view(m.width)
	}
	var parts []string
	if len(m.waiting) > 0 {
		parts = append(parts, magenta.on(fmt.Sprintf("%d to approve (p)", len(m.waiting))))
	}
	for _, a := range m.actions.running {
		parts = append(parts, accent.on(terminal.Escape(a.title)+"…"))
	}
	if m.problem != "" {
		parts = append(parts, yellow.on(oneLine(m.problem)))
	}
	if len(parts) == 0 {
		return rule("", "", m.width)
	}
	return rule(" "+strings.Join(parts, "  ")+" ", "", m.width)
}

func (m *model) keyLine() string {
	switch d := m.dialog; {
	case d != nil && !d.seen:
		return " " + yellow.on("Read to the end to allow it.") + "  " + keys("space", "more", "esc", "back")
	case d != nil && d.next != nil:
		return " " + keys("tab", "next question", "esc", "back")
	case d != nil:
		return " " + keys("esc", "back")
	case m.input != nil:
		return " " + keys("enter", m.input.verb, "esc", "back")
	}
	return " " + keys("enter", "attach", "s", "send", "p", "approve", "u", "update", "m", "merge", "x", "destroy",
		"n", "new", "q", "quit")
}

// keys lists pairs of a key and what it does.
func keys(pairs ...string) string {
	var parts []string
	for pair := range slices.Chunk(pairs, 2) {
		parts = append(parts, bold.on(pair[0])+" "+faint.on(pair[1]))
	}
	return strings.Join(parts, "  ")
}

func padded(lines []string, height int) []string {
	return append(lines, make([]string, max(height-len(lines), 0))...)[:height]
}

func indented(lines []string) []string { return prefixed(" ", lines) }

func prefixed(prefix string, lines []string) (out []string) {
	for _, line := range lines {
		out = append(out, prefix+line)
	}
	return out
}
