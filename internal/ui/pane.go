package ui

import (
	"context"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"foundry/internal/record"
	"foundry/internal/terminal"
	"foundry/internal/timing"
)

type tab int

const (
	screenTab tab = iota
	diffTab
	approvalsTab
	resultsTab
	tabCount
)

const (
	// followAfter spares the sandboxes that the user only passes on the way down the list.
	followAfter = 80 * time.Millisecond
	retryAfter  = 3 * time.Second
	// mostPaneBytes bounds what is shown of a diff or a screen.
	mostPaneBytes = 256 << 10
)

// pane is the part beside the list. It follows only what it shows.
type pane struct {
	tab     tab
	subject subject
	stop    context.CancelFunc
	// text is safe to print, and wrapped is text for the width wrappedAt.
	text, wrapped []string
	wrappedAt     int
	// scroll counts lines from the top, or for a screen from the bottom.
	scroll int
}

// subject is what a pane shows.
type subject struct {
	tab    tab
	key    string
	status record.Status
}

type paneText struct {
	subject subject
	lines   []string
}

// followSelection makes the pane follow the selected sandbox, if it doesn't yet.
func (m *model) followSelection() {
	row, selected := m.list.current()
	now := subject{m.pane.tab, row.key(), row.Status}
	if now == m.pane.subject {
		return
	}
	if m.pane.stop != nil {
		m.pane.stop()
	}
	m.pane = pane{tab: now.tab, subject: now}
	follow := m.commands.FollowDiff
	switch {
	case !selected || now.tab > diffTab:
		return
	case now.tab == screenTab && row.Status == record.Stopped:
		m.pane.text = []string{faint.on("It is stopped. Enter starts it, and attaches.")}
		return
	case now.tab == screenTab:
		follow = m.commands.FollowScreen
	}
	ctx, stop := context.WithCancel(m.ctx)
	m.pane.stop, m.pane.text = stop, []string{faint.on("Reading…")}
	m.spawn(func(send func(tea.Msg)) {
		last := "\x00"
		show := func(text string) {
			if text != last {
				last = text
				send(paneText{now, paneLines(text)})
			}
		}
		for pause := followAfter; timing.Sleep(ctx, pause) == nil; pause = retryAfter {
			if err := unlessCancelled(ctx, follow(ctx, row.Box, show)); err != nil {
				show(yellow.on(terminal.Escape(err.Error())) + "\n" + faint.on(terminal.Escape(terminal.HintFor(err))))
			}
		}
	})
}

func paneLines(text string) (lines []string) {
	for line := range strings.Lines(text[:min(len(text), mostPaneBytes)]) {
		lines = append(lines, escapeKeepingColours(strings.TrimSuffix(line, "\n")))
	}
	if len(text) > mostPaneBytes {
		lines = append(lines, yellow.on("The rest is too long for this view. `foundry diff` shows a whole diff."))
	}
	return lines
}

func (p *pane) receive(msg paneText) {
	if msg.subject == p.subject {
		p.text, p.wrappedAt = msg.lines, 0
	}
}

func (p *pane) scrollBy(lines int) {
	if p.tab == screenTab {
		lines = -lines
	}
	p.scroll += lines
}

// followed returns the text of a screen or a diff for a width.
func (p *pane) followed(width int) []string {
	if p.wrappedAt != width {
		if p.wrappedAt = width; p.tab == screenTab {
			p.wrapped = fitScreen(p.text, width)
		} else {
			p.wrapped = wrapAll(p.text, width, wrapExactly)
		}
	}
	return p.wrapped
}

// window returns the lines that fit, and the number of the first.
func (p *pane) window(lines []string, height int) (shown []string, first int) {
	hidden := max(len(lines)-height, 0)
	p.scroll = max(0, min(p.scroll, hidden))
	if first = p.scroll; p.tab == screenTab {
		first = hidden - p.scroll
	}
	return lines[first:min(first+height, len(lines))], first
}
