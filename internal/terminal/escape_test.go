package terminal

import "testing"

func TestEscapeLeavesATerminalNothingToObey(t *testing.T) {
	for text, want := range map[string]string{
		"größe \"q\" a\\b": "größe \"q\" a\\b",
		"\x1b]52;c;x\a":    `\x1b]52;c;x\a`,
		"a\r\nb\u009b":     `a\r\nb\u009b`,
		"\xff\u202e":       `\xff\u202e`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
