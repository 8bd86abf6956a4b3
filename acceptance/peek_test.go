//go:build acceptance

package acceptance

import (
	"fmt"
	"strings"
	"testing"
)

type peeked struct {
	Lines         []string
	Columns, Rows int
	Live          bool
}

// redrawing prints a line wider than a new session, and draws it over, once the file `go` exists.
const redrawing = `printf 'plain\r100%%\n\033[?2004h\033]52;c;eA==\a\033[31mred\033[0m\n'
until [ -e go ]; do sleep 0.1; done
printf '%0150d\n\033[2A\033[Janswer\n' 0; sleep 600`

func TestPeekAndLogsShowWhatAPersonSees(t *testing.T) {
	w := newWorld(t)
	w.foundry("new", w.repo("app"), "--name", "box", "--", "sh", "-c", redrawing)
	used := func() string {
		return decode[struct {
			Used string `json:"last_used_at"`
		}](w, w.foundry("status", "box", "--json")).Used
	}
	before := used()
	w.eventually("the screen", func() bool { return w.foundry("peek", "box") == "100%n\nred" })
	coloured := w.terminal("peek", "box")
	coloured.expect("\x1b[31mred\x1b[m")
	w.equal("peek's exit code", fmt.Sprint(coloured.wait()), "0")
	w.equal("the JSON", fmt.Sprint(decode[peeked](w, w.foundry("peek", "box", "--json"))), "{[100%n red] 160 48 true}")
	w.equal("the last use", used(), before)

	// On 100 columns the long line takes two rows. A replay at 160 would erase "red" with it.
	follower := w.start(w.command(w.bin, "logs", "box", "--follow", "--tail", "1"))
	w.eventually("the log so far", func() bool { return follower.stdout.String() == "red\n" })
	attached := w.terminal("attach", "box")
	attached.expect("red")
	w.eventually("the new size", func() bool {
		return strings.Contains(w.sh("box", "cat ~/.foundry/output.log"), "\x1b[8;30;100t")
	})
	attached.finish("\x1c")
	w.sh("box", "touch go")
	w.eventually("the answer", func() bool { return follower.stdout.String() == "red\nanswer\n" })
	w.equal("the log", w.foundry("logs", "box"), "plain\n100%\nred\nanswer")

	w.foundry("stop", "box", "--grace", "0s")
	w.wantExit(follower.wait(), 0)
	stopped := w.try("peek", "box")
	w.wantExit(stopped, 0, "not running")
	w.contains("the end of the log", stopped.stdout, "red\nanswer")
	w.equal("its status", w.status("box").Status, "stopped")
}

func TestWaitAndMCPFollowAnAgent(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	w.foundry("new", repo, "--name", "busy", "--", "sleep", "600")
	w.foundry("new", repo, "--name", "agent", w.fakeAgent(), "--", "/opt/fake/claude", "greet")
	ready := func(args ...string) string {
		type item struct {
			Name, State string
			Agent       struct{ State, Message string }
		}
		return fmt.Sprint(decode[[]item](w, w.foundry(append([]string{"wait", "--json"}, args...)...)))
	}
	w.equal("the first to need attention", ready("busy", "agent", "--until", "attention", "--any"),
		"[{agent running {idle Done: greet}}]")
	late := w.try("wait", "busy", "agent", "--until", "attention", "--timeout", "300ms")
	w.wantExit(late, 124, "busy: it is still running")
	w.lacks("the time-out", late.stderr, "agent:")

	c := w.in(repo).mcp("agent", "busy")
	c.call("list", `{}`, `"state":"idle"`, `"state":"working"`)
	c.call("send", `{"sandbox": "agent", "text": "sum it up"}`)
	c.call("wait", `{"sandboxes": ["busy", "agent"], "any": true}`, "Done: sum it up", `"timed_out":false`)
	c.call("peek", `{"sandbox": "agent"}`, "Done: sum it up", `"live":true`)
	c.call("wait", `{"sandboxes": ["busy"], "timeout_seconds": 1}`, `"timed_out":true`, `"ready":false`)
	c.wantFailure("wait", `{"sandboxes": ["agent", "other"]}`, "not_found")
	c.wantFailure("wait", `{"sandboxes": ["agent"], "until": "never"}`, "usage")
	c.wantFailure("send", `{"sandbox": "busy", "text": "hello"}`, "no_agent")
	w.in(repo).git("commit", "--allow-empty", "-qm", "Move on")
	c.call("update", `{"sandbox": "busy"}`)
	w.equal("the updated sandbox", w.sh("busy", "git log -1 --format=%s"), "Move on")
	w.configure("mcp: {tools: {exec: deny}}")
	c.wantFailure("send", `{"sandbox": "agent", "text": "exit 4"}`, "denies")
	check(t, c.session.Close())

	w.foundry("send", "agent", "exit 3")
	exited := w.try("wait", "busy", "agent", "--any")
	w.wantExit(exited, 1)
	if row := strings.Fields(exited.stdout)[4:]; len(row) != 4 || row[0]+row[1]+row[3] != "agent3exited" {
		t.Errorf("the table:\n%s", exited.stdout)
	}
	// An agent that ends with its tmux reports nothing.
	w.sh("busy", "tmux -L foundry kill-server")
	killed := w.try("wait", "busy", "--until", "attention")
	w.wantExit(killed, 1)
	w.contains("a killed command", killed.stdout, "killed")
}
