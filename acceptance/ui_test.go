//go:build acceptance

package acceptance

import (
	"os"
	"regexp"
	"strconv"
	"testing"
)

// A tmuxWindow shows a program's screen as a person would see it.
type tmuxWindow struct{ w *world }

func (w *world) tmuxWindow(columns, rows int, script string) tmuxWindow {
	win := tmuxWindow{w}
	win.tmux("-u", "new-session", "-d", "-x", strconv.Itoa(columns), "-y", strconv.Itoa(rows), script)
	w.t.Cleanup(func() { win.tmux("kill-server") })
	return win
}

func (win tmuxWindow) tmux(args ...string) string {
	win.w.t.Helper()
	return win.w.must("tmux", append([]string{"-S", win.w.path("tmux.sock")}, args...)...)
}

func (win tmuxWindow) press(keys ...string) { win.tmux(append([]string{"send-keys"}, keys...)...) }

func (win tmuxWindow) shows(pattern string) {
	win.w.t.Helper()
	wanted := regexp.MustCompile(pattern)
	if !poll(waitLimit, func() bool { return wanted.MatchString(win.tmux("capture-pane", "-p")) }) {
		win.w.t.Fatalf("the screen never showed %s:\n%s", pattern, win.tmux("capture-pane", "-p"))
	}
}

func TestUIGoesFromATaskToItsMerge(t *testing.T) {
	w := newWorld(t)
	site := w.serve(reply("the-site-answered"))
	w.configure("network: {connect_to: {site.test: %[1]q, other.test: %[1]q}}", site.addr())
	repo := w.repo("app")
	w.create(repo, "--name", "box", w.fakeAgent(), "--", "/opt/fake/claude")
	w.wantExit(w.try("ui"), 1, "needs a terminal", "list --json")

	for _, program := range []string{"tmux", "notify-send"} {
		script := "#!/bin/sh\necho " + program + ` "$@" >>` + w.path("ran") + "\n"
		check(t, os.Chmod(w.write("planted/"+program, script), 0o755))
	}
	win := w.in(repo).tmuxWindow(80, 24, "DISPLAY=:0 PATH="+w.path("planted")+":$PATH foundry ui; echo left-$?; cat")
	win.shows(`box +✓ idle`)

	win.tmux("set-buffer", "sh: curl -s http://site.test >reply.txt && git add . && git commit -qm Reply")
	win.tmux("paste-buffer", "-p") // as keys, this would send something else
	win.press("s")
	win.shows(`to box: *\n`)
	win.tmux("paste-buffer", "-p")
	win.press("Enter")
	win.shows(`box +◆ approval +sh: curl`)
	win.press("p")
	win.shows(`(?s)box wants to reach site\.test.*\[o\]nce`)
	if len(site.requests()) > 0 {
		t.Error("the request went out before its answer")
	}
	win.press("o")
	win.shows(`box +✓ idle .*↑1`)
	w.eventually("the notices", func() bool { return w.run("grep", "-q", "finished", w.path("ran")).code == 0 })
	win.press("Tab")
	win.shows(`(?s)Committed: 1 file.*reply\.txt`)
	win.press("PgDn")
	win.shows(`\+the-site-answered`)

	win.press("Enter")
	win.shows(`^[^▌]*sh: curl[^▌]*$`)
	// With its question out of sight, a request is refused rather than held.
	w.eventually("a refusal", func() bool {
		return w.try("exec", "box", "--", "curl", "-sf", "-m", "2", "http://other.test").code == 22
	})
	win.press(`C-\`)
	win.shows(`(?s)▌box.*Approvals 1`)
	win.press("p")
	win.shows(`(?s)reach other\.test.*your configuration.*\[a\]lways`)
	win.press("a")
	win.shows(`✓ box: answer always`)
	w.foundry("exec", "box", "--", "curl", "-sf", "http://other.test")
	w.in(repo).git("commit", "--allow-empty", "-m", "Meanwhile")
	win.press("u")
	win.shows(`✓ box: update`)
	win.press("m")
	win.shows(`(?s)Merge box\?.*\[y\]es`)
	win.press("y")
	win.shows(`Merged 1 commit of box into main`)
	w.equal("the checkout's commits", w.in(repo).git("log", "-2", "--format=%s"), "Reply\nMeanwhile")

	win.press("n")
	win.shows(`Repository`)
	win.press("C-c")
	win.shows(`▌box`)
	win.press("x")
	win.shows(`(?s)Destroy box\?.*\[y\]es`)
	win.press("y")
	win.shows(`(?s)There are no sandboxes.*destroyed box`)
	win.press("q")
	win.shows(`left-0`)
	w.lacks("the programs that ran", w.readFile(w.path("ran")), "tmux")
}
