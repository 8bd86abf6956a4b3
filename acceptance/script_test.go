//go:build acceptance

package acceptance

import (
	"errors"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScripts runs testdata/*.txtar, each in a world of its own. $REPO is the
// repository of world.repo, and the commands below are added.
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			w := makeWorld(env.T().(testing.TB)).warm()
			env.Vars = append(env.Vars, w.env...)
			env.Setenv("REPO", w.repo("app"))
			env.Values[worldKey{}] = w
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":        scriptExits,
			"capture":      scriptCapture,
			"engine-sh":    scriptEngineSh,
			"nothing-left": scriptNothingLeft,
		},
	})
}

type worldKey struct{}

// exits CODE PROGRAM ARG... is exec with an exact exit code.
func scriptExits(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARG...")
	}
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exited %d, want %s", code, args[0])
	}
}

// capture VARIABLE keeps the last command's stdout, trimmed.
func scriptCapture(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) != 1 {
		ts.Fatalf("usage: capture VARIABLE")
	}
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

// engine-sh NAME SCRIPT runs a script in a sandbox without foundry.
func scriptEngineSh(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) != 2 {
		ts.Fatalf("usage: engine-sh NAME SCRIPT")
	}
	w := ts.Value(worldKey{}).(*world)
	w.engine().sh(w.status(args[0]).Container, args[1])
}

// nothing-left fails if any part of a sandbox exists.
func scriptNothingLeft(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) != 0 {
		ts.Fatalf("usage: nothing-left")
	}
	ts.Value(worldKey{}).(*world).wantNothingLeft()
}
