package ui

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"

	"foundry/internal/terminal"
)

// mostResultLines bounds the tab of results.
const mostResultLines = 1000

// actions are the commands that keys have started.
type actions struct {
	running []action
	// history has the lines of all results, and fresh of those that came since the last key.
	history, fresh []string
}

type action struct{ key, title, stdin string }

type result struct {
	action
	output string
	err    error
}

func newAction(row Row, verb, stdin string) action {
	return action{row.key(), strings.TrimPrefix(row.Name+": "+verb, ": "), stdin}
}

// start runs a command in the background.
func (m *model) start(row Row, verb, stdin string, args ...string) {
	if m.actions.refuse(row, verb) {
		return
	}
	a := newAction(row, verb, stdin)
	m.actions.running = append(m.actions.running, a)
	m.spawn(func(send func(tea.Msg)) {
		output, err := m.commands.Run(m.ctx, row.Box, stdin, args...)
		send(result{a, output, err})
	})
}

// interact hands the terminal to a command.
func (m *model) interact(row Row, args ...string) tea.Cmd {
	known := m.list.all
	attached := func(other Row) bool {
		if row.Box == nil { // the command makes its sandbox
			return !slices.ContainsFunc(known, func(old Row) bool { return old.key() == other.key() })
		}
		return other.key() == row.key()
	}
	run := func() error {
		m.attached.matches.Store(&attached)
		defer m.attached.matches.Store(nil)
		return m.commands.Interact(m.ctx, row.Box, args...)
	}
	return tea.Exec(onTerminal(run), func(err error) tea.Msg {
		if err == nil {
			return nil
		}
		return result{action: newAction(row, args[0], ""), err: err}
	})
}

// attachment recognises the sandbox that has the terminal, if one has. Any goroutine may use it.
type attachment struct {
	matches atomic.Pointer[func(Row) bool]
}

func (a *attachment) isTo(row Row) bool {
	matches := a.matches.Load()
	return matches != nil && (*matches)(row)
}

// refuse reports whether the same action still runs, and tells the user so.
func (a *actions) refuse(row Row, verb string) bool {
	title := newAction(row, verb, "").title
	running := slices.ContainsFunc(a.running, func(other action) bool { return other.title == title })
	if running {
		a.fresh = []string{yellow.on(terminal.Escape(title) + " is still under way")}
	}
	return running
}

func (a *actions) finish(r result) {
	a.running = slices.DeleteFunc(a.running, func(other action) bool { return other == r.action })
	heading := green.on("✓ " + terminal.Escape(r.title))
	if r.err != nil {
		heading = red.on("✗ " + terminal.Escape(r.title+" failed"))
		if r.output == "" {
			r.output = r.err.Error()
		}
	}
	lines := []string{heading + "  " + faint.on(time.Now().Format(time.TimeOnly))}
	for line := range strings.Lines(r.output) {
		lines = append(lines, "  "+terminal.Escape(strings.TrimSuffix(line, "\n")))
	}
	newestFirst := func(older []string) []string {
		all := slices.Concat(lines, older)
		return all[:min(len(all), mostResultLines)]
	}
	a.history, a.fresh = newestFirst(a.history), newestFirst(a.fresh)
}
