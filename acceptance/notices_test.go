//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestTheGatewaySendsNotices(t *testing.T) {
	w := newWorld(t)
	check(t, os.Chmod(w.write("bin/notify-send", "#!/bin/sh\nprintf '%s|' \"$@\" >>"+w.path("desktop")), 0o755))
	w.setenv("PATH", w.path("bin")+":"+os.Getenv("PATH"))
	w.create(w.repo("app"), "--name", "box", "--detach", w.fakeAgent(), "--", "/opt/fake/claude")
	w.awaitAgent("box", "idle", "")
	hears := func(count int, want string) {
		t.Helper()
		w.eventually("the notice "+want, func() bool { return strings.Count(w.readFile("events"), "\n") >= count })
		last := strings.Split(w.readFile("events"), "\n")[count-1]
		event := decode[struct{ Event, Sandbox, Message string }](w, last)
		w.contains("the notice", fmt.Sprint(event), want)
	}

	t.Log("a new config applies to a sandbox that runs")
	w.configure("notify: {desktop: true, command: [sh, -c, %q]}",
		"tee -a "+w.path("events")+" | grep -qv '\"event\":\"approval' || { echo no luck >&2; exit 9; }")
	w.foundry("send", "box", "<b>hello")
	hears(1, "finished box Done: <b>hello")
	w.equal("the desktop's notice", w.readFile("desktop"),
		"--app-name=foundry|--|box has finished|Done: &lt;b&gt;hello|")

	w.sh("box", "curl -s http://unlisted.test >/dev/null")
	hears(2, "approval box It wants to reach unlisted.test")
	w.eventually("status to show the command's failure", func() bool {
		return strings.Contains(w.foundry("status", "box"), "notify.command: sh failed: exit status 9: no luck")
	})

	w.foundry("send", "box", "ask: May I?")
	hears(3, "waiting box ")
	w.foundry("stop", "box")
	w.equal("the number of notices after a stop", fmt.Sprint(strings.Count(w.readFile("events"), "\n")), "3")
}
