package ui

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"foundry/internal/approvals"
	"foundry/internal/record"
)

// A user drives the model as bubbletea would, on a test's own clock. It also stands in for the commands.
type user struct {
	t    *testing.T
	m    *model
	msgs chan tea.Msg
	quit bool

	ran   chan string
	ends  chan result
	texts map[string]string // by "screen NAME" or "diff NAME"
}

func asUser(t *testing.T, play func(*user)) {
	synctest.Test(t, func(t *testing.T) {
		u := &user{
			t: t, msgs: make(chan tea.Msg, 100), ran: make(chan string, 100), ends: make(chan result),
			texts: map[string]string{},
		}
		u.m = newModel(t.Context(), u, "~/app", func(job func(func(tea.Msg))) { go job(u.post) })
		play(u)
		u.pause(time.Second)
	})
}

func (u *user) post(msg tea.Msg) { u.msgs <- msg }

func (u *user) Run(ctx context.Context, _ *record.Sandbox, stdin string, args ...string) (string, error) {
	u.ran <- strings.TrimSpace(strings.Join(args, " ") + " " + stdin)
	select {
	case r := <-u.ends:
		return r.output, r.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (u *user) Interact(context.Context, *record.Sandbox, ...string) error { return nil }

func (u *user) FollowScreen(_ context.Context, box *record.Sandbox, show func(string)) error {
	show(u.texts["screen "+box.Name])
	return nil
}

func (u *user) FollowDiff(_ context.Context, box *record.Sandbox, show func(string)) error {
	show(u.texts["diff "+box.Name])
	return nil
}

// give hands the model a message, and then all that follows from it at once.
func (u *user) give(msg tea.Msg) {
	for u.post(msg); len(u.msgs) > 0; synctest.Wait() {
		msg := <-u.msgs
		u.quit = u.quit || msg == tea.QuitMsg{}
		if _, cmd := u.m.Update(msg); cmd != nil {
			go func() { u.post(cmd()) }()
		}
		u.m.View()
	}
}

func (u *user) pause(length time.Duration) {
	time.Sleep(length)
	synctest.Wait()
	u.give(nil)
}

func (u *user) see(rows []Row, waiting ...approvals.Item) {
	u.give(reading{rows: rows, waiting: waiting})
}

func (u *user) types(text string) {
	for _, c := range text {
		u.give(tea.KeyPressMsg{Code: c, Text: string(c)})
	}
}

func (u *user) presses(code rune) { u.give(tea.KeyPressMsg{Code: code}) }

func (u *user) finish(output string, err error) {
	u.t.Helper()
	select {
	case u.ends <- result{output: output, err: err}:
	case <-time.After(time.Second):
		u.t.Fatal("no command runs")
	}
	u.pause(0)
}

func (u *user) screen() string { return ansi.Strip(u.m.View().Content) }

// shows checks that the texts are on the screen, in this order.
func (u *user) shows(texts ...string) {
	u.t.Helper()
	rest, found := u.screen(), false
	for _, text := range texts {
		if _, rest, found = strings.Cut(rest, text); !found {
			u.t.Fatalf("%q is missing, or too early:\n%s", text, u.screen())
		}
	}
}

// hasRun checks the commands that began since the last check.
func (u *user) hasRun(want ...string) {
	u.t.Helper()
	var got []string
	for len(u.ran) > 0 {
		got = append(got, <-u.ran)
	}
	if !slices.Equal(got, want) {
		u.t.Fatalf("ran %q, want %q\n%s", got, want, u.screen())
	}
}

func row(name string, state record.AgentState) Row {
	return Row{
		Info: record.Info{ID: "id-" + name, Name: name, Status: record.Running, Agent: record.Agent{State: state}},
		Box:  &record.Sandbox{Record: record.Record{Name: name}},
	}
}

func question(sandbox, id string, command ...string) approvals.Item {
	return approvals.Item{Sandbox: sandbox, ID: id, Subject: id, Waiting: true, Question: &approvals.Question{
		Sandbox: sandbox, Command: command,
		Answers: []approvals.Answer{approvals.Once, approvals.ForSandbox, approvals.Always, approvals.Deny},
	}}
}
