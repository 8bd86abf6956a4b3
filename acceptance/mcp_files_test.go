//go:build acceptance

package acceptance

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
)

func TestMCPFileTools(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"), "--name", "task")
	key := "sk-" + strings.Repeat("a1B", 12)
	w.sh(box.Name, "echo old >tool; chmod 751 tool; echo 'ada@example.com "+key+"' >keys")
	c := w.mcp("task", "--redact")

	reader, err := os.Open(box.Worktree + "/tool")
	check(t, err)
	c.call("write_file", `{"sandbox": "task", "path": "tool", "content": "new"}`)
	old, err := io.ReadAll(reader)
	check(t, err)
	check(t, reader.Close())
	w.equal("what a reader of the old file gets", string(old), "old\n")
	w.equal("the new file", w.sh(box.Name, "stat -c %a tool; cat tool; echo; git status --short"),
		"751\nnew\n?? keys\n?? tool")

	shown := decode[struct{ Content string }](w,
		c.call("read_file", `{"sandbox": "task", "path": "keys"}`, "REDACTED_KEY_")).Content
	content, err := json.Marshal(shown)
	check(t, err)
	c.wantFailure("write_file", fmt.Sprintf(`{"sandbox": "task", "path": "keys", "content": %s}`, content), "key")
	c.call("write_file", fmt.Sprintf(`{"sandbox": "task", "path": "copy", "content": %s}`, content))
	w.equal("the files", w.sh(box.Name, "cat keys copy"),
		"ada@example.com "+key+"\nada@example.com "+strings.Fields(shown)[1])
	w.wantExit(w.run("grep", "-rlF", "--include=redacted.jsonl", key, w.dir), 1)

	w.foundry("stop", box.Name)
	c.call("read_file", `{"sandbox": "task", "path": "tool"}`, "new")
	c.wantFailure("read_file", `{"sandbox": "task", "path": "../etc/passwd"}`, "refused")
	w.equal("the status", w.status(box.Name).Status, "stopped")
	check(t, c.session.Close())
}

func TestMCPAnswersABadLineAndGoesOn(t *testing.T) {
	w := newWorld(t)
	cmd := w.command(w.bin, "mcp")
	input, err := cmd.StdinPipe()
	check(t, err)
	p := w.start(cmd)
	const ping = `{"jsonrpc": "2.0", "id": %d, "method": "ping"}`
	for i, c := range []struct{ line, answer string }{
		{`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}} `, `"serverInfo"`},
		{"not JSON", "-32700"},
		{`{"id": 2}`, "-32600"},
		{"[" + fmt.Sprintf(ping, 3) + "]", "-32600"},
		{"\n \r\n\t" + fmt.Sprintf(ping, 4) + " \r", `"id":4,"result"`},
	} {
		_, err := io.WriteString(input, c.line+"\n")
		check(t, err)
		w.eventually("the answer to "+c.line, func() bool { return strings.Count(p.stdout.String(), "\n") > i })
		w.contains("the answer to "+c.line, strings.Split(p.stdout.String(), "\n")[i], c.answer)
	}
	check(t, input.Close())
	w.wantExit(p.wait(), 0)
}
