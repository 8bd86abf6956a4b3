package terminal

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func noColour(_ Colour, words string) string { return words }

func TestATableFitsItsRoom(t *testing.T) {
	table := Table{Headings: []string{"NAME", "REPO", "BRANCH", "AGE"}, Shorten: []int{1, 2}, Drop: []int{2, 1}}
	table.Add("fix-auth", "owner/a-long-name", "feature/sign-in", "12")
	table.Add("b", "", "main", "")
	for room, want := range map[int]string{
		80: "NAME      REPO               BRANCH           AGE\n" +
			"fix-auth  owner/a-long-name  feature/sign-in  12\n" +
			"b                            main\n",
		40: "NAME      REPO         BRANCH        AGE\n" +
			"fix-auth  owner/a-lo…  feature/sig…  12\n" +
			"b                      main\n",
		30: "NAME      REPO             AGE\n" +
			"fix-auth  owner/a-long-n…  12\n" +
			"b\n",
		5: "NAME      AGE\n" +
			"fix-auth  12\n" +
			"b\n",
	} {
		if diff := cmp.Diff(want, table.Render(room, noColour)); diff != "" {
			t.Errorf("in %d columns:\n%s", room, diff)
		}
	}
	table.Narrowest = map[int]int{1: 16}
	if got := table.Render(38, noColour); !strings.Contains(got, "owner/a-long-name  12") {
		t.Errorf("a column that must stay wide has not pushed another out:\n%s", got)
	}
}

func TestCellsStayTextAndStayInLine(t *testing.T) {
	table := Table{Headings: []string{"A", "B"}, Colours: func(int, string) Colour { return Red }}
	table.Add("日本語", "x")
	table.Add("\x1b[2J\n", "y\tz")
	const want = "A          B\n" +
		"日本語     x\n" +
		`\x1b[2J\n  y\tz` + "\n"
	if got := table.Render(80, noColour); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestColourTakesNoRoom(t *testing.T) {
	table := Table{Headings: []string{"STATUS", "B"}, Colours: func(int, string) Colour { return Red }}
	table.Add("up", "x")
	got := table.Render(80, func(colour Colour, words string) string {
		if words == "up" {
			return colour.EscapeSeq() + words + "\x1b[0m"
		}
		return words
	})
	if want := "STATUS  B\n\x1b[31mup\x1b[0m      x\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
