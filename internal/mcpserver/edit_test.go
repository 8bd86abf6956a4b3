package mcpserver

import (
	"fmt"
	"strings"
	"testing"

	"foundry/internal/fault"
)

func TestAnEditIsExact(t *testing.T) {
	for _, c := range []struct {
		text, old, new string
		all            bool
		want           string
	}{
		{"a.b a+b", "a.b", "$1", false, "$1 a+b 1"},
		{"\xff\tx\n", "\tx", "", false, "\xff\n 1"},
		{"x x", "x", "xx", true, "xx xx 2"},
		{"a\r\nb\r\n", "a\nb", "a\r\nc\nd", false, "a\r\nc\r\nd\r\n 1"},
		{"a\r\nb\n", "b", "b\nc", false, "a\r\nb\nc\n 1"},
		{"x x", "x", "y", false, "usage"},
		{"xxx", "xx", "y", false, "usage"},
		{"x", "", "y", true, "usage"},
		{"x", "X", "y", false, "not_found"},
		{"x x", "x", strings.Repeat("y", maxFile/2), true, "usage"},
	} {
		text, count, err := editInput{OldString: c.old, NewString: c.new, ReplaceAll: c.all}.apply(c.text)
		got := fmt.Sprint(text, " ", count)
		if err != nil {
			got = string(fault.CodeOf(err))
		}
		if got != c.want {
			t.Errorf("%q in %q: got %.40q, want %q", c.old, c.text, got, c.want)
		}
	}
}
