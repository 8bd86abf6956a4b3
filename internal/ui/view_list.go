package ui

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"foundry/internal/gatewayd"
	"foundry/internal/record"
	"foundry/internal/terminal"
)

// The widths of the columns that both forms of the list have.
const stateWidth, changesWidth, tokensWidth, portsWidth = 14, 9, 6, 7

// table is the list with a line for each sandbox.
func (l *list) table(width, height int) []string {
	nameWidth := len("NAME")
	for _, row := range l.all {
		nameWidth = max(nameWidth, min(len(row.Name), width/4))
	}
	line := func(mark, name, state, task, changes, tokens, ports string) string {
		left := mark + fit(name, nameWidth) + "  " + fit(state, stateWidth) + " " + task
		right := " " + fit(changes, changesWidth) + fmt.Sprintf("%*s  ", tokensWidth, tokens) + fit(ports, portsWidth)
		return spread(left, right, width)
	}
	rows := l.window(height - 1)
	heading := line(" ", "NAME", "STATE", "TASK"+l.position(len(rows)), "CHANGES", "TOKENS", "PORTS")
	lines := []string{faint.on(heading)}
	for _, row := range rows {
		mark, name := l.nameCell(row)
		lines = append(lines, line(mark, name, stateCell(row), oneLine(row.task()), changesCell(row.Work),
			tokensCell(row.tokens), portsCell(row.ports())))
	}
	return lines
}

// cards is the list with two lines for each sandbox.
func (l *list) cards(width, height int) []string {
	rows := l.window((height - 1) / 2)
	figures := func(state, changes, tokens string) string {
		return fit(state, stateWidth) + " " + fit(changes, changesWidth) + fmt.Sprintf("%*s", tokensWidth, tokens)
	}
	lines := []string{faint.on(spread(" NAME"+l.position(len(rows)), figures("STATE", "CHANGES", "TOKENS"), width-1))}
	for _, row := range rows {
		mark, name := l.nameCell(row)
		lines = append(lines,
			spread(mark+name, figures(stateCell(row), changesCell(row.Work), tokensCell(row.tokens)), width-1),
			spread(mark+"  "+faint.on(oneLine(row.task())), portsCell(row.ports()), width-1))
	}
	return lines
}

// position says which rows are in sight, if not all are.
func (l *list) position(shown int) string {
	if shown == len(l.shown) {
		return ""
	}
	return fmt.Sprintf(" %d-%d/%d", l.top+1, l.top+shown, len(l.shown))
}

func (l *list) nameCell(row Row) (mark, name string) {
	if name = terminal.Escape(row.Name); row.key() == l.selected {
		return accent.on("▌"), bold.and(accent).on(name)
	}
	return " ", name
}

func stateCell(row Row) string {
	word, rank := row.condition()
	look := [...]struct {
		style
		sign string
	}{
		rankAsks: {magenta, "◆"}, rankWaiting: {yellow, "◆"}, rankFailed: {red, "✗"}, rankFinished: {green, "✓"},
		rankWorking: {accent, "●"}, rankQuiet: {plain, "○"}, rankStopped: {faint, "○"},
	}[rank]
	cell := look.on(look.sign + " " + word)
	if !row.asks && row.Status == record.Running && !row.Agent.Since.IsZero() {
		cell += " " + faint.on(terminal.Age(row.Agent.Since))
	}
	return cell
}

func changesCell(work *record.Work) string {
	switch {
	case work == nil:
		return "?"
	case work.Rebasing:
		return red.on("rebasing")
	}
	var parts []string
	if work.Merged {
		parts = append(parts, green.on("merged"))
	} else if work.Ahead > 0 {
		parts = append(parts, green.on("↑"+strconv.Itoa(work.Ahead)))
	}
	if work.Behind > 0 && !work.Merged {
		parts = append(parts, "↓"+strconv.Itoa(work.Behind))
	}
	if work.Uncommitted || work.Stashed {
		parts = append(parts, yellow.on("*"))
	}
	return cmp.Or(strings.Join(parts, " "), faint.on("-"))
}

// describeWork is changesCell in words.
func describeWork(work *record.Work) string {
	if work == nil {
		return "changes unknown"
	}
	var parts []string
	add := func(applies bool, text string) {
		if applies {
			parts = append(parts, text)
		}
	}
	add(work.Ahead > 0, terminal.Plural(work.Ahead, "commit"))
	add(work.Merged, "merged")
	add(work.Behind > 0, fmt.Sprintf("%d behind", work.Behind))
	add(work.Rebasing, "rebasing")
	add(work.Uncommitted, "uncommitted changes")
	add(work.Stashed, "stashed changes")
	return cmp.Or(strings.Join(parts, ", "), "no changes")
}

func tokensCell(tokens int64) string {
	switch {
	case tokens == 0:
		return "-"
	case tokens < 1e3:
		return strconv.FormatInt(tokens, 10)
	case tokens < 1e6:
		return fmt.Sprintf("%dk", tokens/1e3)
	case tokens < 1e8:
		return fmt.Sprintf("%.1fM", float64(tokens/1e5)/10)
	}
	return fmt.Sprintf("%dM", tokens/1e6)
}

func portsCell(ports []gatewayd.Port) string {
	switch len(ports) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf(":%d", ports[0].Sandbox)
	}
	return fmt.Sprintf(":%d+%d", ports[0].Sandbox, len(ports)-1)
}
