package commands

import (
	"context"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
)

func TestFlagsStandAnywhereAndTheTailIsUntouched(t *testing.T) {
	type seen struct {
		Args, Env, Tail []string
		Yes, Force      bool
	}
	for line, want := range map[string]*seen{
		"a|-e|X=1,2|--yes":           {Args: []string{"a"}, Env: []string{"X=1,2"}, Yes: true},
		"--env= X |-yf|a|--env|-Y":   {Args: []string{"a"}, Env: []string{" X ", "-Y"}, Yes: true, Force: true},
		"a|--|git|--help|--|--json":  {Args: []string{"a"}, Tail: []string{"git", "--help", "--", "--json"}},
		"a|--yes=false|ls|-la|--yes": {Args: []string{"a"}, Tail: []string{"ls", "-la", "--yes"}},
		"a|--nope":                   nil,
		"a|--env":                    nil,
		"a|--env=":                   nil,
		"--yes":                      nil,
	} {
		var got seen
		c := &command{name: "try", least: 1, most: 1, tail: &got.Tail, bareTail: true,
			flags: []cli.Flag{repeated(&got.Env, "env,e", ""), toggle(&got.Yes, "yes,y", ""), toggle(&got.Force, "force,f", "")},
			run:   func(_ context.Context, args []string) error { got.Args = args; return nil },
		}
		err := newEnv(Build{}).dispatch(t.Context(), []*command{c}, strings.Split("try|"+line, "|"))
		if want == nil && fault.CodeOf(err) != fault.Usage {
			t.Errorf("%s: got %v, want a usage error", line, err)
		} else if want != nil && (err != nil || !cmp.Equal(got, *want)) {
			t.Errorf("%s: %v\n%s", line, err, cmp.Diff(*want, got))
		}
	}
}

func TestEscapeLeavesATerminalNothingToObey(t *testing.T) {
	for text, want := range map[string]string{
		"größe \"q\" a\\b": "größe \"q\" a\\b",
		"\x1b]52;c;x\a":    `\x1b]52;c;x\a`,
		"a\r\nb\u009b":     `a\r\nb\u009b`,
		"\xff\u202e":       `\xff\u202e`,
	} {
		if got := escape(text); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
