package commands

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/terminal"
)

func TestFlagsStandAnywhereAndTheUsersCommandIsUntouched(t *testing.T) {
	type seen struct {
		Args, Env, Tail []string
		Yes, Force      bool
	}
	a := []string{"a"}
	for line, want := range map[string]*seen{
		"a|-e|X=1,2|--yes":           {Args: a, Env: []string{"X=1,2"}, Yes: true},
		"--env= X |-yf|a|--env|-Y":   {Args: a, Env: []string{" X ", "-Y"}, Yes: true, Force: true},
		"a|--|git|--help|--|--json":  {Args: a, Tail: []string{"git", "--help", "--", "--json"}},
		"a|--yes=false|ls|-la|--yes": {Args: a, Tail: []string{"ls", "-la", "--yes"}},
		"a|-y|--yes|-e|\xff|--||=":   {Args: a, Env: []string{"\xff"}, Tail: []string{"", "="}, Yes: true},
		"help":                       {Args: []string{"help"}},
		"yes|--yes":                  {Args: []string{"yes"}, Yes: true},
		"- one item|-y":              {Args: []string{"- one item"}, Yes: true},
		"a|--env X":                  nil,
		"a|-y -f":                    nil,
		"a|--nope":                   nil,
		"a|--env":                    nil,
		"a|--env=":                   nil,
		"a|--yes=maybe":              nil,
		"a|--user-command=x":         nil,
		"--yes":                      nil,
	} {
		var got seen
		env := newEnv(Build{}, terminal.Streams{Getenv: os.Getenv})
		try := &cli.Command{
			Name: "try",
			Flags: []cli.Flag{
				repeated(&got.Env, "env,e", ""), toggle(&got.Yes, "yes,y", ""), toggle(&got.Force, "force,f", ""),
				userCommand(&got.Tail, 1),
			},
			Action: env.action(1, 1, func(_ context.Context, _ *Env, args []string) error {
				got.Args = args
				return nil
			}),
		}
		err := runApp(t.Context(), env, newApp(env, []*cli.Command{try}), strings.Split("try|"+line, "|"))
		if want == nil && fault.CodeOf(err) != fault.Usage {
			t.Errorf("%s: got %v, want a usage error", line, err)
		} else if want != nil && (err != nil || !cmp.Equal(got, *want)) {
			t.Errorf("%s: %v\n%s", line, err, cmp.Diff(*want, got))
		}
	}
}
