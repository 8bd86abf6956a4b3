//go:build acceptance

package acceptance

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestMCPRedactsWhatAnAgentShows(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	w.foundry("new", repo, "--name", "box", w.fakeAgent(), "--", fakeAgentPath)
	c := w.in(repo).mcp("box", "--redact")
	const email = "ada@example.com"
	key := "sk-" + strings.Repeat("a1B", 12)
	say := func(text string) string {
		return c.call("send", fmt.Sprintf(`{"sandbox": "box", "text": %q}`, text)) +
			c.call("wait", `{"sandboxes": ["box"]}`, "Done: ") + c.call("list", `{}`, "Done: ")
	}

	// The key runs over the screen's right edge.
	shown := say(email+strings.Repeat(" .", 64)+" "+key) + c.call("peek", `{"sandbox": "box"}`, "REDACTED_KEY_")
	w.contains("the user's own view", w.foundry("peek", "box"), email, "sk-a1Ba1Ba\n")
	// The message is cut short within the key.
	token := regexp.MustCompile(`REDACTED_EMAIL_\w+`).FindString(shown)
	shown += say("to " + token + strings.Repeat(" .", 976) + " " + key)
	w.contains("the user's own message", w.agentOf("box").Message, "to "+email, "sk-a1B", "…")

	w.sh("box", "echo ours >"+email+"; git add -A; git commit -qm Ours")
	w.in(repo).must("sh", "-c", "echo theirs >"+email+"; git add -A; git commit -qm Theirs")
	conflict, _ := c.try("update", `{"sandbox": "box"}`)
	w.contains("the conflict", conflict, "conflict: ", token, "hint: ")
	for _, value := range []string{email, "a1B"} {
		w.lacks("what the client got", shown+conflict, value)
	}
	check(t, c.session.Close())
}

func TestMCPRunsNothingThatExecMayNot(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	const create = `{"name": "job", "command": ["sh", "-c", "echo begun; exit 3"]}`
	const send = `{"sandbox": "job", "text": "go"}`
	wary := w.in(repo).mcp("--approval", "untrusted")
	wary.wantFailure("create", create, "approval")
	w.equal("what is left", w.foundry("list", "-q"), "")
	check(t, wary.session.Close())

	c := w.in(repo).mcp()
	c.call("create", create)
	c.call("wait", `{"sandboxes": ["job"]}`, `"exit_code":3`)
	c.call("peek", `{"sandbox": "job"}`, "begun")
	c.wantFailure("send", send, "no_agent")
	for policy, why := range map[string]string{"deny": "denies", "prompt": "approval"} {
		w.configure("mcp: {tools: {exec: %[1]s, read_file: %[1]s}}", policy)
		c.wantFailure("create", `{"command": ["true"]}`, why)
		c.wantFailure("send", send, why)
		c.wantFailure("update", `{"sandbox": "job"}`, why)
		c.wantFailure("peek", `{"sandbox": "job"}`, why)
	}
	w.configure("mcp: {tools: {exec: allow}}")
	wary = w.in(repo).mcp("job", "--approval", "untrusted")
	wary.wantFailure("send", send, "approval")
	check(t, wary.session.Close())
	check(t, c.session.Close())
}
