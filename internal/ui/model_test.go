package ui

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"foundry/internal/gatewayd"
	"foundry/internal/record"
	"foundry/internal/terminal"
)

const working, waiting, idle = record.AgentWorking, record.AgentWaiting, record.AgentIdle

func TestThoseThatNeedTheUserComeFirst(t *testing.T) {
	asUser(t, func(u *user) {
		stopped, failed, done := row("a", record.AgentExited), row("e", record.AgentExited), row("d", idle)
		stopped.Status, failed.Agent.ExitCode = record.Stopped, new(3)
		done.Agent.Task, done.Agent.Since, done.tokens = "Fix\nthe login", time.Now().Add(-time.Hour), 1_250_000
		done.Work = &record.Work{Ahead: 2, Behind: 5, Uncommitted: true}
		done.forwarded, done.listening = []gatewayd.Port{{Host: 4000, Sandbox: 3000}}, []uint16{3000, 5432}
		rows := []Row{stopped, row("b", record.AgentNone), row("c", working), done, failed, row("f", waiting),
			row("g", working)}
		u.see(rows, question("g", "q1"))
		u.shows("4 for you", "approval", "waiting", "failed", "idle 1h", "Fix the login", "↑2 ↓5 *", "1.2M", ":3000+1",
			"working", "running", "stopped")
	})
}

func TestAKeyNeverHitsAnotherSandbox(t *testing.T) {
	asUser(t, func(u *user) {
		u.see([]Row{row("a", working), row("b", working), row("c", working)})
		u.see([]Row{row("a", working), row("b", waiting), row("c", working)})
		u.types("u")
		u.hasRun("update a")

		// Rows keep their places while the user moves.
		u.types("k")
		u.see([]Row{row("a", working), row("b", waiting), row("c", idle)})
		u.types("jju")
		u.hasRun("update c")
		u.pause(keepOrderFor)

		namesake := row("c", idle)
		namesake.ID = "another"
		u.see([]Row{row("a", working), row("b", waiting), namesake})
		u.types("uxms")
		u.shows("has left the list")
		u.types("go update")
		u.presses(tea.KeyEnter)
		u.hasRun()

		u.give(tea.WindowSizeMsg{Width: 80, Height: lowest - 1})
		u.types("gu")
		u.hasRun()
		u.give(tea.WindowSizeMsg{Width: 80, Height: 24})

		u.types("gs")
		u.see([]Row{row("a", waiting), row("b", working)})
		u.types("hello")
		u.presses(tea.KeyEnter)
		u.hasRun("send b - hello")
	})
}

func TestMergeAndDestroyAskFirst(t *testing.T) {
	for keys, want := range map[string]string{"xy": "destroy a", "my": "merge a", "ms": "merge a --squash"} {
		asUser(t, func(u *user) {
			u.see([]Row{row("a", idle), row("b", working)})
			u.types(keys) // typed ahead
			u.pause(armAfter)
			u.presses(tea.KeyEnter)
			u.types("n")
			u.hasRun()

			u.types(keys[:1])
			u.see([]Row{row("a", idle), row("b", waiting)})
			u.pause(armAfter)
			u.types(keys[1:])
			u.hasRun(want)
		})
	}
}

func TestOnlyAQuestionThatWasSeenIsAnswered(t *testing.T) {
	asUser(t, func(u *user) {
		rows, long := []Row{row("a", working)}, question("a", "long", "echo", strings.Repeat("x", 2000), "the-end")
		u.see(rows, question("not-a-sandbox", "other", "make"), question("a", "first", "ls"))
		u.types("pa")
		u.hasRun()
		u.see(rows, long)
		u.pause(armAfter)
		u.shows("1 of 2", "command: ls", "[o]nce")
		u.presses(tea.KeyTab)
		u.types("o")
		u.pause(armAfter)
		u.shows("not-a-sandbox wants", "command: make")
		u.types("s")
		u.hasRun("approvals --answer=other=sandbox")

		u.types("p")
		u.pause(armAfter)
		u.types("osa")
		u.hasRun()
		u.shows("\n ↳ xxx", "[d]eny", "Read to the end")
		u.presses(tea.KeyPgDown)
		u.shows("the-end", "[o]nce")
		u.types("o")
		u.hasRun("approvals --answer=long=once")
	})
}

func TestPastedTextIsNeverKeys(t *testing.T) {
	asUser(t, func(u *user) {
		u.see([]Row{row("a", idle)})
		u.give(tea.PasteMsg{Content: "u"})
		u.types("x")
		u.pause(armAfter)
		u.give(tea.PasteMsg{Content: "y"})
		u.types("ns")
		u.give(tea.PasteMsg{Content: "one\rtwo\r\n" + strings.Repeat("long ", 100) + "ennd"})
		u.hasRun()
		u.presses(tea.KeyLeft)
		u.presses(tea.KeyBackspace)
		u.shows("to a: …", "long end")
		u.presses(tea.KeyEnter)
		u.hasRun("send a - one\ntwo\n" + strings.Repeat("long ", 100) + "end")
	})
}

func TestAnActionBlocksNothingAndShowsItsResult(t *testing.T) {
	asUser(t, func(u *user) {
		u.see([]Row{row("a", working)})
		u.types("shello")
		u.presses(tea.KeyEnter)
		u.types("supdate it")
		u.presses(tea.KeyEnter)
		u.shows("a: send is still under way")
		u.hasRun("send a - hello")
		u.types("q")
		u.pause(armAfter)
		u.shows("Quit?", "a: send")
		u.types("n")

		u.finish("foundry: it has exited\nhint: attach\n", errors.New("exit status 1"))
		u.shows("a: send failed", "it has exited", "hint: attach")
		u.types("s")
		u.shows("to a: update it↵hello")
		u.presses(tea.KeyEscape)
		u.types("u")
		u.finish(strings.Repeat("line\n", 8)+"last", nil)
		u.shows("more in the tab Results", "✓ a: update")
		u.presses(tea.KeyLeft)
		u.shows("last", "send failed")
		if u.types("q"); !u.quit {
			t.Error("q did not quit")
		}
	})
}

func TestThePaneShowsTheSelectedSandbox(t *testing.T) {
	asUser(t, func(u *user) {
		u.texts["screen a"] = "the top\n" + strings.Repeat("more\n", 20) + strings.Repeat("─", 160) + "\n> a's prompt"
		u.texts["screen b"], u.texts["diff b"] = "b's screen", "+b's change"
		u.see([]Row{row("a", idle), row("b", idle)})
		u.pause(followAfter)
		u.shows("more ", "\n│"+strings.Repeat("─", 78), "a's prompt")
		u.presses(tea.KeyPgUp)
		u.shows("the top")
		late := paneText{u.m.pane.subject, []string{"a's late screen"}}
		u.types("j")
		u.pause(followAfter)
		u.give(late)
		u.shows("b's screen")
		u.presses(tea.KeyTab)
		u.pause(followAfter)
		u.shows("+b's change")
	})
}

func TestHostileTextFitsAndControlsNothing(t *testing.T) {
	const hostile = "\x1b]52;c;eA==\a\x1b[2J\r\u202e\x9b\xff日本語\tx\n"
	for _, size := range [][2]int{{80, 24}, {200, 50}, {120, lowest}, {narrowest, lowest}, {5, 2}} {
		asUser(t, func(u *user) {
			check := func() {
				t.Helper()
				u.pause(armAfter)
				lines := strings.Split(u.m.View().Content, "\n")
				for _, line := range lines {
					bare := colourCode().ReplaceAllString(line, "")
					if terminal.Escape(bare) != bare || ansi.StringWidth(line) != size[0] {
						t.Fatalf("at %v: %q", size, line)
					}
				}
				if len(lines) != size[1] && size[0] >= narrowest {
					t.Fatalf("at %v there are %d lines", size, len(lines))
				}
			}
			text := strings.Repeat(hostile, 20)
			bad := row("a", waiting)
			bad.Branch, bad.Agent.Name, bad.Agent.Message, bad.Agent.Task = text, text, text, text
			asked := question("a", text, text)
			asked.Question.Stdin, u.texts["screen a"], u.texts["diff a"] = text, text, text
			u.give(tea.WindowSizeMsg{Width: size[0], Height: size[1]})
			check()
			u.see([]Row{bad}, asked)
			u.give(reading{u.m.list.all, u.m.waiting, text})
			u.give(result{newAction(bad, "update", ""), text, errors.New(text)})
			for range tabCount {
				check()
				u.presses(tea.KeyTab)
			}
			for _, key := range []string{"p", "m", "x", "s", "/"} {
				u.types(key)
				u.give(tea.PasteMsg{Content: text})
				check()
				u.presses(tea.KeyEscape)
			}
		})
	}
}

func TestAHundredSandboxesAt80By24(t *testing.T) {
	asUser(t, func(u *user) {
		var rows []Row
		for i := range 100 {
			rows = append(rows, row(fmt.Sprintf("box-%02d", i), working))
		}
		u.see(rows)
		u.shows("100 sandboxes", "1-7/100", "▌box-00", "q quit")
		u.types("G")
		u.shows("94-100/100", "▌box-99")
		u.types("/X-42")
		u.presses(tea.KeyEnter)
		u.types("u")
		u.hasRun("update box-42")
		u.shows(`1 with "X-42"`)
		u.presses(tea.KeyEscape)
		u.shows("box-41", "▌box-42")
	})
}
