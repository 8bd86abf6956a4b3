//go:build acceptance

package acceptance

import (
	"regexp"
	"syscall"
	"testing"
)

func TestListWatchFollowsASandbox(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"), "--name", "busy")
	if r := w.try("list", "--watch"); r.code != 1 || r.stdout != "" {
		t.Errorf("without a terminal: %s", r)
	}
	term := w.terminal("list", "--watch")
	shows := func(row string) {
		t.Helper()
		pattern := regexp.MustCompile(row)
		if !poll(waitLimit, func() bool { return pattern.MatchString(term.screen.String()) }) {
			t.Fatalf("no row matches %s:\n%q", row, term.screen.String())
		}
	}
	shows(`busy .*running.* [\d.]+[KM]iB +0 +clean +-`)

	w.sh(box.Name, `git commit -qm one --allow-empty; echo draft >draft.txt; curl -s http://unlisted.test >/dev/null
		python3 -c 'held = b"x" * (100 << 20)
while True: pass' >/dev/null 2>&1 &`)
	shows(`busy .* [1-9]\d*% +1\d\d\.\dMiB +1 +dirty,unpushed +unlisted\.test`)

	approvals := w.start(w.command(w.bin, "approvals", "--watch"))
	// Until the watcher has reached the gateway, a request is refused and not held.
	w.eventually("a held request", func() bool {
		w.sh(box.Name, "curl -s http://unlisted.test >/dev/null 2>&1 &")
		return approvals.stdout.String() != ""
	})
	w.sh(box.Name, "curl -s http://held.test >/dev/null 2>&1 &")
	shows(`busy .* 2: held\.test`)
	approvals.signal(syscall.SIGINT)
	approvals.wait()

	w.foundry("stop", box.Name)
	shows(`busy +stopped +- +- `)
	term.finish("q")
	term.expect("\x1b[?1049l")
}
