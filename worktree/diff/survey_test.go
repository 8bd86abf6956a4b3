package diff

import (
	"strings"
	"testing"
)

func TestTheSmallestFolderThatSufficesIsLeftOut(t *testing.T) {
	for names, want := range map[string]crowdedFolder{
		"a b ":                         {},
		"a b c ":                       {".", 3},
		"a s/g/1 s/g/2 s/g/3 s/x ":     {"s/g", 3},
		"a b s/g/1 s/g/2 s/g/3 s/x ":   {"s", 4},
		"-/g/1 -/g/2 -/g/3 ":           {"-/g", 3},
		"s/1 s/2 s/3 t/1 t/2 t/3 t/4 ": {".", 7},
	} {
		got, err := chooseCrowded(strings.NewReader(strings.ReplaceAll(names, " ", "\x00")), 2)
		if got != want || err != nil {
			t.Errorf("%s: got %v, %v, want %v", names, got, err, want)
		}
	}
}
