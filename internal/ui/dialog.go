package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"foundry/internal/approvals"
	"foundry/internal/terminal"
)

// armAfter is how long a dialog is on the screen before it takes an answer. A key that comes sooner was typed ahead.
const armAfter = 300 * time.Millisecond

// dialog is a question that fills the screen. It holds all that it is about, so nothing changes under the user.
type dialog struct {
	title string
	// text is not yet escaped.
	text    []string
	choices []choice
	// next shows another question, and may be nil.
	next func() tea.Cmd

	armed bool
	top   int
	// seen says that the last line has been on the screen.
	seen bool
}

type choice struct {
	// label has the key in brackets.
	label string
	// refuses marks a choice that needs no reading to the end.
	refuses bool
	// take may be nil.
	take func() tea.Cmd
}

type armed struct{ dialog *dialog }

func (m *model) open(d *dialog) tea.Cmd {
	m.dialog = d
	return tea.Tick(armAfter, func(time.Time) tea.Msg { return armed{d} })
}

func (m *model) pressInDialog(key string) tea.Cmd {
	d, page := m.dialog, max(m.dialogHeight()-1, 1)
	switch key {
	case "esc", "ctrl+c", "q":
		m.dialog = nil
	case "up", "k":
		d.top--
	case "down", "j":
		d.top++
	case "pgup":
		d.top -= page
	case "pgdown", "space":
		d.top += page
	case "tab":
		if d.next != nil {
			return d.next()
		}
	}
	for _, c := range d.offered() {
		if strings.Contains(c.label, "["+key+"]") {
			if m.dialog = nil; c.take != nil {
				return c.take()
			}
		}
	}
	return nil
}

func (d *dialog) offered() []choice {
	return slices.DeleteFunc(slices.Clone(d.choices), func(c choice) bool { return !d.armed || !d.seen && !c.refuses })
}

// view returns the lines that fit, and notes whether the last is among them.
func (d *dialog) view(width, height int) []string {
	var lines []string
	for _, line := range d.text {
		// The mark keeps the rest of a sandbox's text from passing for a line of its own.
		parts := wrapExactly(terminal.Escape(line), width-2)
		lines = append(append(lines, parts[0]), prefixed(faint.on("↳ "), parts[1:])...)
	}
	d.top = max(0, min(d.top, len(lines)-height))
	d.seen = d.seen || d.top+height >= len(lines)
	return lines[d.top:min(d.top+height, len(lines))]
}

// runs returns a choice that starts a command.
func (m *model) runs(label string, row Row, verb string, args ...string) choice {
	return choice{label: label, take: func() tea.Cmd {
		m.start(row, verb, "", args...)
		return nil
	}}
}

func no() choice { return choice{label: "[n]o", refuses: true} }

func (m *model) askToMerge(row Row) tea.Cmd {
	return m.open(&dialog{
		title: "Merge " + row.Name + "?",
		text: []string{
			"Its commits go into the checkout in " + m.dir + ".", "Uncommitted changes stay in the sandbox.", "",
			"task:    " + row.task(), "changes: " + describeWork(row.Work),
		},
		choices: []choice{
			m.runs("[y]es", row, "merge", "merge", row.Name),
			m.runs("yes, [s]quashed into one commit", row, "merge", "merge", row.Name, "--squash"), no(),
		},
	})
}

func (m *model) askToDestroy(row Row) tea.Cmd {
	state, _ := row.condition()
	return m.open(&dialog{
		title: "Destroy " + row.Name + "?",
		text: []string{
			"Its work goes to the trash, and `foundry restore` brings it back.", "",
			"state:   " + state, "task:    " + row.task(), "changes: " + describeWork(row.Work),
		},
		choices: []choice{m.runs("[y]es", row, "destroy", "destroy", row.Name), no()},
	})
}

// askQuestion shows one of items, and lets the user go on to the next.
func (m *model) askQuestion(items []approvals.Item, at int) tea.Cmd {
	if len(items) == 0 {
		m.actions.fresh = []string{"Nothing waits for approval."}
		return nil
	}
	item := items[at]
	d := &dialog{title: "Allow this?", text: []string{item.Sandbox + " wants to " + item.Question.Action(), ""}}
	d.text = append(d.text, item.Question.Details()...)
	if !item.Waiting {
		d.text = append(d.text, "The request was refused. An answer applies when the sandbox tries again.")
	}
	if item.Kind == approvals.KindHost {
		d.text = append(d.text, "Always and never go into your configuration, and so hold for new sandboxes.")
	}
	if len(items) > 1 {
		d.title += fmt.Sprintf(" (%d of %d)", at+1, len(items))
		d.next = func() tea.Cmd { return m.askQuestion(items, (at+1)%len(items)) }
	}
	for _, answer := range item.Question.Answers {
		c := m.runs(answer.Label(), m.list.named(item.Sandbox), "answer "+string(answer)+" to "+item.Subject,
			"approvals", "--answer="+item.ID+"="+string(answer))
		c.refuses = answer == approvals.Deny || answer == approvals.Abort
		d.choices = append(d.choices, c)
	}
	return m.open(d)
}

func (m *model) quit(why error) tea.Cmd {
	leave := func() tea.Cmd {
		m.exit = why
		return tea.Quit
	}
	if len(m.actions.running) == 0 {
		return leave()
	}
	d := &dialog{title: "Quit?", text: []string{"That interrupts these, as Ctrl-C would:", ""}}
	for _, a := range m.actions.running {
		d.text = append(d.text, a.title)
	}
	d.choices = []choice{{label: "[y]es", take: leave}, no()}
	return m.open(d)
}
