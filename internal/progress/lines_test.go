package progress

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func lasting(writes ...string) (lines []string) {
	out := Reporter(func(event Event) {
		if event.Kind == Output {
			lines = append(lines, event.Text)
		}
	}).Lines("setup")
	for _, text := range writes {
		fmt.Fprint(out, text)
	}
	out.Flush()
	return lines
}

func TestLinesAreWholeHoweverTheyAreWritten(t *testing.T) {
	got := lasting("on", "e\r", "\n\n10%\r50%", "\rdone\n  last")
	if want := []string{"setup | one", "setup | done", "setup |   last"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEndlessOutputIsCut(t *testing.T) {
	got := lasting(strings.Repeat("x", 3*longestLine), strings.Repeat("\ny", 2*mostLines))
	if len(got) != mostLines+1 || !strings.Contains(got[mostLines], "not shown") {
		t.Fatalf("got %d lines, ending in %q", len(got), got[len(got)-1])
	}
	if want := "setup | " + strings.Repeat("x", longestLine) + "..."; got[0] != want {
		t.Errorf("the long line has %d bytes, want %d", len(got[0]), len(want))
	}
}
