//go:build acceptance

package acceptance

import (
	"encoding/hex"
	"os"
	"regexp"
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

func TestOpenHandsTheSandboxToAnEditor(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"), "--wd", "src")
	for _, name := range []string{"code", "cursor", "zed"} {
		check(t, os.Chmod(w.write("editors/"+name, "#!/bin/sh\necho \"${0##*/} $*\" >"+w.path("opened")+"\n"), 0o755))
	}
	if r := w.with("PATH", w.path("nothing")).try("open", box.Name); r.code != 1 || !strings.Contains(r.stderr, "foundry path") {
		t.Errorf("with no editor: %s", r)
	}
	w.setenv("PATH", w.path("editors")+":/usr/bin:/bin")
	open := func(flags ...string) (call, said string) {
		r := w.try(append([]string{"open", box.Name}, flags...)...)
		if r.code != 0 {
			t.Fatal(r)
		}
		return w.must("cat", w.path("opened")), r.stderr
	}

	w.foundry("stop", box.Name)
	call, said := open()
	w.contains("the warning", said, "ssh agent")
	uri := regexp.MustCompile(`^code --folder-uri vscode-remote://attached-container\+([0-9a-f]+)/workspace/src$`).FindStringSubmatch(call)
	if uri == nil {
		t.Fatalf("the editor was called as %q", call)
	}
	authority, err := hex.DecodeString(uri[1])
	check(t, err)
	target := decode[struct {
		ContainerName string
		Settings      struct{ Host string }
	}](w, string(authority))
	// The editor does the same: it asks that engine to run a command in that container.
	inside := w.must("docker", "--host", target.Settings.Host, "exec", target.ContainerName, "cat", "/workspace/src/app.txt")
	w.equal("what the editor would see", inside, "app")

	call, _ = open("--ide", "cursor")
	w.equal("Cursor's call", call, "cursor"+strings.TrimPrefix(uri[0], "code"))
	for flag, editor := range map[string]string{"--host": "code", "--ide=zed": "zed"} {
		call, said = open(flag)
		w.equal(flag, call, editor+" "+box.Worktree)
		w.contains("the warning", said, "outside the sandbox")
	}
	w.equal("the path", w.foundry("path", box.Name), box.Worktree)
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
		"zsh":  {[]string{"-f"}, `autoload compinit; compinit -u; eval "$(foundry completion zsh)"; show() { echo "got $*."; }; echo $((6*7))x`},
		"fish": {[]string{"--no-config"}, `foundry completion fish | source; function show; echo "got $argv."; end; echo (math 6 x 7)x`},
	}
	for name, shell := range shells {
		view := *w.with("DOCKER_HOST", "unix://"+w.path("down.sock"))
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
