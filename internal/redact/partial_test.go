package redact

import (
	"cmp"
	"strings"
	"testing"
)

func TestJoinWrappedJoinsOnlyASplitValue(t *testing.T) {
	const columns = 50
	part, pad := strings.Repeat("a1B", 10), strings.Repeat(". ", 15)
	for _, c := range []struct{ rows, want string }{
		{pad + "the key is sk-a1\n" + part + "\nB3\nok", pad + "the key is sk-a1" + part + "B3\nok"},
		{"│ " + pad + "to ada@examp │\n│ le.com now │", "│ " + pad + "to ada@example.com now │"},
		{pad + "card 4111 1111\n  1111 1111", pad + "card 4111 1111 1111 1111"},
		// Codex and OpenCode wrap at a hyphen, and OpenCode has a side bar.
		{"┃ use sk-proj-    Context\n┃ " + part + "   2 tokens\n┃ a1B now", "┃ use sk-proj-" + part + "a1B now"},
		{"use sk-\n  proj-\n  " + part + " now", "use sk-proj-" + part + " now"},
		{pad + "a row of plain words\nand a well-\nknown one\n\n│  │", ""},
		{"ada@b.org\nK=sk-" + part + "\nnext", ""},
	} {
		got := strings.Join(JoinWrapped(strings.Split(c.rows, "\n"), columns), "\n")
		if want := cmp.Or(c.want, c.rows); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTrimPartialLeavesNoStartOfAValue(t *testing.T) {
	for text, want := range map[string]string{
		"key=sk-a1Ba1B": "key=", "card 4111 1111 1111 11": "card ", "ada@exam": "", "Done. ": "Done. ",
	} {
		if got := TrimPartial(text); got != want {
			t.Errorf("of %q: got %q, want %q", text, got, want)
		}
	}
}
