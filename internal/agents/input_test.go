package agents

import (
	"strings"
	"testing"
)

// The screens are cut from those of the real agents. ^ stands for an escape, and | for the end of a line.
func TestOnlyAnEmptyInputBoxIsEmpty(t *testing.T) {
	const (
		rule = "^[38;5;244m────|"
		foot = "  ┃|  ┃  Build · Sonnet|  ╹▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀|"
	)
	hidden, shown := Cursor{X: 2, Y: 1}, Cursor{X: 2, Y: 1, Visible: true}
	for _, c := range []struct {
		agent, screen string
		cursor        Cursor
		want          Input
	}{
		{"claude", rule + "^[39m❯\u00a0^[7m ^[0m|" + rule, hidden, InputEmpty},
		{"claude", rule + `❯ ^[7mT^[0;2mry "fix it"^[0m|` + rule, hidden, InputEmpty},
		{"claude", rule + "❯ ^[7mh^[0m^[38;5;2mello|" + rule, hidden, InputDraft},
		{"claude", rule + "❯ ^[7mh^[0m|" + rule, hidden, InputDraft},
		{"claude", rule + "❯ |  second line|" + rule, hidden, InputDraft},
		{"claude", rule + "❯ first||" + rule, Cursor{X: 2, Y: 2}, InputDraft},
		{"claude", rule + "! |" + rule, hidden, InputCovered},
		{"claude", "❯ earlier|▔▔▔▔|  Select model|  ❯ 1. Default|", Cursor{X: 2, Y: 3}, InputCovered},
		{"claude", rule + "❯ |" + rule + "$ |", Cursor{X: 2, Y: 3}, InputCovered},
		{"claude", rule + "❯ |" + rule, Cursor{X: 2, Y: 99}, InputCovered},
		{"codex", rule + "^[1m›^[0m ^[2mAsk Codex to do anything|^[0m" + rule, shown, InputEmpty},
		{"codex", rule + "^[1m›^[0m hello|" + rule, shown, InputDraft},
		{"codex", "  Select Model|^[1;7m› 1. GPT|  2. Other|", hidden, InputCovered},
		{"codex", rule + "^[1m!^[0m|" + rule, shown, InputCovered},
		{"gemini", " > earlier|" + rule + " Shift+Tab|| > ^[38;5;248m  Type your message or|", hidden, InputEmpty},
		{"gemini", rule + " YOLO|| * [Pasted Text: 301 lines]|", hidden, InputDraft},
		{"gemini", " > earlier||" + rule + " shell mode|| !   Type your shell command|", hidden, InputCovered},
		{"gemini", rule + " > earlier|╭──╮|│ Select Model │|╰──╯|", hidden, InputCovered},
		{"opencode", "  ┃|  ┃  Ask anything…|" + foot, Cursor{5, 1, true}, InputEmpty},
		{"opencode", "  ┃|  ┃                        Context|" + foot, Cursor{5, 1, true}, InputEmpty},
		{"opencode", "  ┃|  ┃  hello|" + foot, Cursor{5, 1, true}, InputDraft},
		{"opencode", "  ┃|  ┃  hello|  ┃|" + foot, Cursor{5, 2, true}, InputDraft},
		{"opencode", "  ┃|  ┃|" + strings.Replace(foot, "Build", "Shell", 1), Cursor{5, 1, true}, InputCovered},
		{"opencode", "     Search||  ┃|  ┃|" + foot, Cursor{5, 0, true}, InputCovered},
		{"opencode", "|||╹|", Cursor{5, 0, true}, InputCovered},
	} {
		screen := strings.NewReplacer("^", "\x1b", "|", "\n").Replace(c.screen)
		if got := ReadInput(c.agent, screen, c.cursor); got != c.want {
			t.Errorf("%s, %s: got %d, want %d", c.agent, c.screen, got, c.want)
		}
	}
}
