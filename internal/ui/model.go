package ui

import (
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"foundry/internal/approvals"
)

// model is the view's state. Update never blocks, and View changes only how far each part is scrolled.
type model struct {
	ctx      context.Context
	commands Commands
	dir      string
	// spawn runs a job in the background.
	spawn func(job func(send func(tea.Msg)))

	width, height int
	loaded        bool
	problem       string
	waiting       []approvals.Item
	list          list
	pane          pane
	actions       actions
	// At most one of these is open, and it takes all keys.
	dialog *dialog
	input  *input

	drafts   drafts
	attached attachment

	exit error
}

func newModel(ctx context.Context, commands Commands, dir string, spawn func(func(func(tea.Msg)))) *model {
	return &model{
		ctx: ctx, commands: commands, dir: dir, spawn: spawn, width: 80, height: 24, drafts: drafts{},
	}
}

// Init implements tea.Model.
func (m *model) Init() tea.Cmd { return nil }

// Update implements tea.Model.
func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case reading:
		m.loaded, m.problem, m.waiting = true, msg.problem, msg.waiting
		m.list.update(msg.rows, msg.waiting, time.Now())
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		if m.input != nil {
			m.input.insert(msg.Content)
		}
	case armed:
		msg.dialog.armed = true
	case paneText:
		m.pane.receive(msg)
	case result:
		m.actions.finish(msg)
		if msg.err != nil && msg.stdin != "" {
			m.drafts.keep(msg.key, msg.stdin)
		}
	}
	m.followSelection()
	return m, cmd
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	switch name := key.String(); {
	case !m.fits() && name != "q" && name != "ctrl+c":
		return nil // the user can't see what it would do
	case m.dialog != nil:
		return m.pressInDialog(name)
	case m.input != nil:
		if m.input.press(key) {
			m.input = nil
		}
		return nil
	}
	m.actions.fresh = nil
	now, page := time.Now(), max(m.layout().paneHeight-1, 1)
	switch key.String() {
	case "up", "k":
		m.list.move(-1, now)
	case "down", "j":
		m.list.move(1, now)
	case "home", "g":
		m.list.move(-len(m.list.all), now)
	case "end", "G":
		m.list.move(len(m.list.all), now)
	case "tab", "right":
		m.pane.tab = (m.pane.tab + 1) % tabCount
	case "shift+tab", "left":
		m.pane.tab = (m.pane.tab + tabCount - 1) % tabCount
	case "pgup", "b":
		m.pane.scrollBy(-page)
	case "pgdown", "space":
		m.pane.scrollBy(page)
	case "/":
		m.input = newInput("keep", "find", m.list.filter, m.list.find, func(_ string, entered bool) {
			if !entered {
				m.list.find("")
			}
		})
	case "esc":
		m.list.find("")
	case "p":
		return m.askQuestion(m.questions(), 0)
	case "n":
		return m.interact(Row{}, "new")
	case "q":
		return m.quit(nil)
	case "ctrl+c":
		return m.quit(ErrInterrupted)
	default:
		if row, ok := m.list.current(); ok {
			return m.pressOnRow(key.String(), row)
		} else if key.String() == "s" {
			m.input = newInput("back", "none is selected", "", nil, func(string, bool) {})
		}
	}
	return nil
}

// pressOnRow binds an action to the row at once, so that it doesn't matter what is selected when the action runs.
func (m *model) pressOnRow(key string, row Row) tea.Cmd {
	switch key {
	case "enter":
		return m.interact(row, "attach", row.Name)
	case "s":
		m.compose(row)
	case "u":
		m.start(row, "update", "", "update", row.Name)
	case "m":
		return m.askToMerge(row)
	case "x":
		return m.askToDestroy(row)
	}
	return nil
}

// compose opens a line even if nothing can be sent yet. The words that follow would otherwise be taken for keys.
func (m *model) compose(row Row) {
	draft := m.drafts[row.key()]
	delete(m.drafts, row.key())
	m.input = newInput("send", "to "+row.Name, draft, nil, func(text string, entered bool) {
		if entered && text != "" && !m.actions.refuse(row, "send") {
			m.start(row, "send", text, "send", row.Name, "-")
		} else {
			m.drafts.keep(row.key(), text)
		}
	})
}

// drafts has the text that was typed for a sandbox and not delivered, by the row's key.
type drafts map[string]string

func (d drafts) keep(key, text string) {
	if d[key] != "" && text != "" {
		text = "\n" + text
	}
	d[key] += text
}

// questions lists what can be answered: what the selected sandbox waits for, what the others wait for, and what the
// selected one was refused.
func (m *model) questions() []approvals.Item {
	row, _ := m.list.current()
	var own, others, refused []approvals.Item
	for _, item := range m.waiting {
		if item.Sandbox == row.Name {
			own = append(own, item)
		} else {
			others = append(others, item)
		}
	}
	for _, item := range row.refused() {
		if !slices.ContainsFunc(own, func(other approvals.Item) bool { return other.ID == item.ID }) {
			refused = append(refused, item)
		}
	}
	return slices.Concat(own, others, refused)
}
