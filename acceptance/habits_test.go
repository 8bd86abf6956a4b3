//go:build acceptance

package acceptance

import (
	"strings"
	"testing"
)

func TestTheWizardPrintsWhatItRuns(t *testing.T) {
	w := newWorld(t)
	w = w.in(w.repo("app"))
	answer := func(term *terminal, pairs ...string) {
		t.Helper()
		for i := 0; i < len(pairs); i += 2 {
			term.expect(pairs[i])
			term.send(pairs[i+1] + "\n")
		}
	}
	term := w.terminal("new")
	answer(term, "Repository", "", "Branch", "", "Run", "", "Network", "", "preset", "", "Make it?", "n")
	if code := term.wait(); code != 1 || len(w.list()) != 0 {
		t.Fatalf("declining exited %d, and left %v", code, w.list())
	}

	term = w.terminal("new")
	answer(term, "Repository", "./absent", "there is no folder", "", "Branch", "a..b", "foundry:", "feature",
		"Run", "echo $((6*7))x; sh", "Network", "none", "preset", "mine")
	term.expect(`foundry new . feature --network=none --save-as=mine -- sh -c 'echo $((6*7))x; sh'`)
	answer(term, "Make it?", "")
	term.expect("42x")
	// The preset is there while the session lasts.
	w.contains("the preset", w.foundry("preset", "show", "mine"), w.cwd+" feature --network=none")
	term.finish(keyDetach)
	w.equal("the mode", w.status("app-feature").NetworkMode, "none")
}

func TestShellsComplete(t *testing.T) {
	w := newWorld(t)
	w.create(w.repo("app"), "--name", "login-page", "--save-as", "everyday")
	w.write("a-long-folder-name/file", "")
	shells := map[string]struct {
		args  []string
		setup string
	}{
		"bash": {[]string{"--norc"}, `eval "$(foundry completion bash)"; show() { echo "got $*."; }; echo $((6*7))x`},
		"zsh": {[]string{"-f"}, `autoload compinit; compinit -u; eval "$(foundry completion zsh)"; ` +
			`show() { echo "got $*."; }; echo $((6*7))x`},
		"fish": {[]string{"--no-config"},
			`foundry completion fish | source; function show; echo "got $argv."; end; echo (math 6 x 7)x`},
	}
	for name, shell := range shells {
		view := *w.withoutEngine()
		view.bin = name
		term := view.terminal(shell.args...)
		term.send(shell.setup + "\n")
		term.expect("42x")
		for typed, want := range map[string]string{
			"destroy-a":           "destroy-all",
			"stop log":            "stop login-page",
			"new . --pres\tev":    "new . --preset everyday",
			"new --network=ho":    "new --network=host-only",
			"preset del\tev":      "preset delete everyday",
			"new -v a-lo":         "new -v a-long-folder-name/",
			"new --copy=a-lo":     "new --copy=a-long-folder-name/",
			"config get trash.ke": "config get trash.keep",
		} {
			// Ctrl-A goes to the line's start, so that the shell prints the line that it completed.
			term.send("foundry " + typed + "\t\x01show \n")
			term.expect("got foundry " + strings.TrimSuffix(want, "/"))
		}
	}
}
