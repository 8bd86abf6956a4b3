//go:build acceptance

package acceptance

import (
	"encoding/base64"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func TestAttachIsAFullTerminal(t *testing.T) {
	w := newWorld(t)
	w.create(w.repo("app"), "--name", "box")
	term := w.terminal("attach", "box").prompt("box")

	term.send("stty size\r")
	term.expect("30 100")
	check(t, pty.Setsize(term.pty, &pty.Winsize{Cols: 132, Rows: 43}))
	term.send("until [ $(stty size | tr -d ' ') = 43132 ]; do :; done; echo resized-$((1+1))\r")
	term.expect("resized-2")

	term.send("sh -c 'echo busy-$((1+1)); exec sleep 600'\r")
	term.expect("busy-2")
	term.send(keyInterrupt)
	term.prompt("box").send("echo code-$?\r")
	term.expect("code-130")

	// Ctrl-B is the user's own tmux prefix, and the sequence after it is Shift+Enter.
	term.send("stty raw; echo raw-$((1+1)); head -c 8 | od -An -tx1 | tr -d ' '; stty sane\r")
	term.expect("raw-2")
	term.send("\x02\x1b[13;2u")
	term.expect("021b5b31333b3275")

	term.send(`printf '\033]52;c;%s\a' "$(printf copied | base64)"` + "\r")
	term.expect("\x1b]52;")
	term.expect(base64.StdEncoding.EncodeToString([]byte("copied")))
	term.send(`printf '\033[38;2;1;2;3mx\033[m\n'` + "\r")
	term.expect("\x1b[38;2;1;2;3m")
	term.finish("exit\r")
}

func TestTheSessionSurvivesDetaching(t *testing.T) {
	w := newWorld(t)
	term := w.terminal("new", w.repo("app"), "--name", "box").prompt("box")
	term.send("kept=$((6*7)); echo set-$kept\r")
	term.expect("set-42")
	term.finish(keyDetach)

	// From a terminal that the image has never heard of.
	term = w.with("TERM", "xterm-unheard-of").terminal("attach").prompt("box")
	term.send("echo still-$kept\r")
	term.expect("still-42")
	term.finish(keyDetach)

	w.foundry("stop", "box")
	w.terminal("attach").prompt("box").finish(keyDetach)
	w.equal("the status", w.status("box").Status, "running")
}

func TestAttachAndExecShareAnEnvironment(t *testing.T) {
	w := newWorld(t)
	w.setenv("ANTHROPIC_API_KEY", "sk-ant-real-key-of-this-test")
	w.create(w.repo("app"), "--name", "box", "--env", "MINE=yes", "--wd", "src")
	w.terminal("attach").prompt("box").finish("env >/tmp/env; exit\r")
	attached := "\n" + w.sh("box", "cat /tmp/env") + "\n"
	for _, pair := range strings.Split(w.sh("box", "env"), "\n") {
		switch name, _, _ := strings.Cut(pair, "="); name {
		case "TERM", "SHLVL", "_":
		default:
			if !strings.Contains(attached, "\n"+pair+"\n") {
				t.Errorf("attach lacks %s", pair)
			}
		}
	}
}

func TestAttachChoosesASandbox(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	first := w.create(repo, "--name", "first")
	w.create(repo, "--name", "second")

	w.terminal("attach", "--last").prompt("second").finish(keyDetach)
	w.in(first.Worktree + "/src").terminal("attach").prompt("first").finish(keyDetach)

	picker := w.terminal("attach")
	picker.expect("first")
	picker.expect("second")
	picker.send("2\r")
	picker.prompt("second").finish(keyDetach)

	if r := w.try("attach", "first"); r.code == 0 || !strings.Contains(r.stderr, "terminal") {
		t.Errorf("want a refusal without a terminal: %s", r)
	}
}

func TestNewRunsACommandInTheSession(t *testing.T) {
	w := newWorld(t)
	script := `echo "$1-$((1+1))"; read -r word; echo "$word" >answer`
	w.terminal("new", w.repo("app"), "--name", "box", "--detach", "--", "sh", "-c", script, "sh", "a b;").finish("")

	term := w.terminal("attach")
	term.expect("a b;-2")
	term.send("yes\r")
	w.eventually("the answer", func() bool {
		answer, err := os.ReadFile(w.home.Worktree("box") + "/answer")
		return err == nil && string(answer) == "yes\n"
	})
}

func TestAttachWithoutTmux(t *testing.T) {
	w := newWorld(t)
	w.offline().create(w.repo("app"), "--name", "box", "--image", w.engine().buildImage("rm /usr/bin/tmux"))
	term := w.terminal("attach")
	term.expect("the image has no tmux")
	term.prompt("box")
	term.send("echo plain-$((1+1))$TMUX.\r")
	term.expect("plain-2.")
	w.wantExit(w.try("peek", "box"), 1, "has no session")
	term.finish("exit\r")
}

func TestAttachInsideTheUsersTmux(t *testing.T) {
	w := newWorld(t)
	w.create(w.repo("app"), "--name", "box")
	tmux := func(args ...string) string {
		return w.must("tmux", append([]string{"-S", w.path("tmux.sock")}, args...)...)
	}
	shows := func(text string) {
		w.eventually(text, func() bool { return strings.Contains(tmux("capture-pane", "-p"), text) })
	}
	tmux("new-session", "-d", "foundry attach; echo back-$?; cat")
	t.Cleanup(func() { tmux("kill-server") })

	shows("[box]")
	tmux("send-keys", "echo nested-$((1+1))", "Enter")
	shows("nested-2")
	tmux("send-keys", `C-\`)
	shows("back-0")
}

func TestDestroyAllAsksOnATerminal(t *testing.T) {
	w := newWorld(t)
	w.create(w.repo("app"), "--name", "box")

	term := w.terminal("destroy-all")
	term.expect("[y/N]")
	term.send("\r")
	term.wait()
	w.equal("the status after no", w.status("box").Status, "running")

	term = w.terminal("destroy-all")
	term.expect("[y/N]")
	term.finish("y\r")
	w.wantNothingLeft()
}
