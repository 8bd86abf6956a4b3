package ui

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"foundry/internal/approvals"
	"foundry/internal/record"
)

// keepOrderFor is how long rows stay in place after the user has moved among them.
const keepOrderFor = 2 * time.Second

// list is the sandboxes in their order, and which one is selected.
type list struct {
	all []Row
	// shown are those that match filter.
	shown  []Row
	filter string
	// selected is a row's key. If that row goes, nothing is selected until the user moves: a key that was meant for
	// it must not hit its neighbour.
	selected string
	// at is where the selected row is, or last was.
	at      int
	movedAt time.Time
	// top is the first row on the screen.
	top int
}

// rank orders the sandboxes by how much they need the user.
type rank int

const (
	rankAsks rank = iota
	rankWaiting
	rankFailed
	rankFinished
	rankWorking
	rankQuiet
	rankStopped
)

// condition sums a sandbox up in a word.
func (r Row) condition() (string, rank) {
	switch agent := r.Agent; {
	case r.asks:
		return "approval", rankAsks
	case r.Status == record.Stopped:
		return string(r.Status), rankStopped
	case r.Status != record.Running:
		return string(r.Status), rankFailed
	case agent.State == record.AgentWaiting:
		return string(agent.State), rankWaiting
	case agent.Failed && agent.State.NeedsAttention(), agent.ExitCode != nil && *agent.ExitCode != 0:
		return "failed", rankFailed
	case agent.State.NeedsAttention():
		return string(agent.State), rankFinished
	case agent.State == record.AgentWorking:
		return string(agent.State), rankWorking
	}
	return string(r.Status), rankQuiet
}

func (r Row) rank() rank {
	_, rank := r.condition()
	return rank
}

func (l *list) update(rows []Row, waiting []approvals.Item, now time.Time) {
	places := map[string]int{}
	if now.Sub(l.movedAt) < keepOrderFor {
		for i, row := range l.all {
			places[row.key()] = i - len(l.all) // negative, so that a new row comes last
		}
	}
	l.all = slices.Clone(rows)
	for i, row := range l.all {
		l.all[i].asks = row.isAmong(waiting)
	}
	slices.SortFunc(l.all, func(a, b Row) int {
		return cmp.Or(cmp.Compare(places[a.key()], places[b.key()]), cmp.Compare(a.rank(), b.rank()),
			cmp.Compare(a.Name, b.Name))
	})
	if len(l.all) == 0 {
		l.selected = ""
	}
	l.refresh()
}

// find shows only the rows whose name, task or state has the text.
func (l *list) find(text string) {
	if text == l.filter {
		return
	}
	l.filter = text
	l.refresh()
	if _, ok := l.current(); !ok {
		l.choose(0)
	}
}

func (l *list) refresh() {
	l.shown = l.all
	if l.filter != "" {
		l.shown = slices.DeleteFunc(slices.Clone(l.all), func(row Row) bool {
			word, _ := row.condition()
			return !strings.Contains(strings.ToLower(row.Name+"\n"+row.task()+"\n"+word), strings.ToLower(l.filter))
		})
	}
	if at := slices.IndexFunc(l.shown, func(row Row) bool { return row.key() == l.selected }); at >= 0 {
		l.at = at
	} else if l.selected == "" {
		l.choose(0)
	}
}

func (l *list) current() (row Row, ok bool) {
	if l.at < len(l.shown) && l.shown[l.at].key() == l.selected {
		return l.shown[l.at], true
	}
	return row, false
}

func (l *list) move(by int, now time.Time) {
	if _, ok := l.current(); !ok && by == 1 {
		by = 0 // the next row has moved up into the gap
	}
	l.movedAt = now
	l.choose(l.at + by)
}

func (l *list) choose(at int) {
	if len(l.shown) > 0 {
		l.at = max(0, min(at, len(l.shown)-1))
		l.selected = l.shown[l.at].key()
	}
}

// window scrolls as little as keeps the selected row in sight, and returns the rows that fit.
func (l *list) window(room int) []Row {
	l.top = max(0, min(max(l.top, l.at-room+1), l.at, len(l.shown)-room))
	return l.shown[l.top:min(l.top+room, len(l.shown))]
}

// named returns the row of a sandbox, or an empty one.
func (l *list) named(name string) Row {
	if at := slices.IndexFunc(l.all, func(row Row) bool { return row.Name == name }); at >= 0 {
		return l.all[at]
	}
	return Row{}
}
