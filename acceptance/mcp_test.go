//go:build acceptance

package acceptance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type mcpClient struct {
	*world
	session *mcp.ClientSession
}

func (w *world) mcp(args ...string) mcpClient {
	return w.connect(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil), args...)
}

func (w *world) connect(client *mcp.Client, args ...string) mcpClient {
	server := w.command(w.bin, append([]string{"mcp"}, args...)...)
	transport := &mcp.CommandTransport{Command: server, TerminateDuration: waitLimit}
	session, err := client.Connect(w.t.Context(), transport, nil)
	check(w.t, err)
	return mcpClient{w, session}
}

func (c mcpClient) try(tool, arguments string) (text string, failed bool) {
	c.t.Helper()
	params := &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}
	reply, err := c.session.CallTool(c.t.Context(), params)
	if err != nil {
		return err.Error(), true
	}
	return reply.Content[0].(*mcp.TextContent).Text, reply.IsError
}

func (c mcpClient) call(tool, arguments string, wants ...string) string {
	c.t.Helper()
	text, failed := c.try(tool, arguments)
	if failed {
		c.t.Fatalf("%s %s: %s", tool, arguments, text)
	}
	c.contains(tool, text, wants...)
	return text
}

func (c mcpClient) wantFailure(tool, arguments, why string) {
	c.t.Helper()
	if text, failed := c.try(tool, arguments); !failed || !strings.Contains(text, why) {
		c.t.Errorf("%s %s: want a failure that says %q, got %s", tool, arguments, why, text)
	}
}

func TestMCPClientDoesAWholeTask(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	w.create(repo, "--name", "other")
	c := w.in(repo).mcp("--tool", "destroy=prompt")

	c.call("create", `{"name": "task"}`, `"running"`)
	c.call("write_file", `{"sandbox": "task", "path": "bin/greet it.sh", "content": "echo héllo\n"}`)
	c.call("exec", `{"sandbox": "task", "command": ["cat", "greet it.sh"], "cwd": "bin"}`, `"exit_code":0`, "héllo")
	c.call("exec", `{"sandbox": "task", "script": "git add -A && git commit -qm Greet && cat >> README.md",
		"stdin": "more"}`, `"exit_code":0`)
	c.call("checkpoint", `{"sandbox": "task", "label": "greeted"}`, "greeted")
	c.call("diff", `{"sandbox": "task"}`, "+echo héllo", "+more")
	c.call("write_file", `{"sandbox": "task", "path": "blob", "content": "/wAB", "base64": true}`)
	c.call("exec", `{"sandbox": "task",
		"script": "ln -s blob in; ln -s /home/dev out; ln -s /tmp/new dangling; mkfifo pipe; echo x > ~/x"}`,
		`"exit_code":0`)
	c.call("read_file", `{"sandbox": "task", "path": "in"}`, "/wAB")

	for _, path := range []string{"../etc/passwd", "/etc/passwd", "out/x", "out/new/x", "dangling"} {
		c.wantFailure("read_file", `{"sandbox": "task", "path": "`+path+`"}`, "refused")
		c.wantFailure("write_file", `{"sandbox": "task", "path": "`+path+`", "content": "y"}`, "refused")
	}
	c.wantFailure("read_file", `{"sandbox": "task", "path": "pipe"}`, "not a regular file")
	c.wantFailure("write_file", `{"sandbox": "task", "path": ".git", "content": "y"}`, "Read-only")
	c.wantFailure("exec", `{"sandbox": "other", "script": "true"}`, "not_found")
	c.wantFailure("destroy", `{"sandbox": "other"}`, "not_found")
	c.wantFailure("create", `{"repo": ".", "name": "task"}`, "already_exists")
	c.wantFailure("create", `{"repo": "`+w.repo("private")+`"}`, "refused")
	c.wantFailure("create", `{"allow": ["example.com"]}`, "allow")
	if listed := c.call("list", `{}`, "task"); strings.Contains(listed, "other") {
		t.Errorf("it lists a sandbox that isn't its own: %s", listed)
	}
	w.configure("mcp: {tools: {diff: deny}}")
	c.wantFailure("diff", `{"sandbox": "task"}`, "denies")

	c.wantFailure("destroy", `{"sandbox": "task"}`, "nobody")
	watcher := w.terminal("approvals", "--watch")
	watcher.expect("Watching")
	destroyed := make(chan string, 1)
	go func() {
		text, failed := c.try("destroy", `{"sandbox": "task"}`)
		destroyed <- fmt.Sprint("failed: ", failed, " ", text)
	}()
	watcher.expect("destroy")
	watcher.send("o\r")
	w.contains("the approved call", <-destroyed, "failed: false", "trash_id")
	check(t, c.session.Close())

	w.foundry("restore", "task")
	given := w.mcp("task")
	given.call("read_file", `{"sandbox": "task", "path": "README.md"}`, "more")

	// A client that gives up a call leaves no command behind.
	ctx, giveUp := context.WithCancel(t.Context())
	gaveUp := make(chan error, 1)
	go func() {
		sleep := json.RawMessage(`{"sandbox": "task", "script": "sleep 7004"}`)
		_, err := given.session.CallTool(ctx, &mcp.CallToolParams{Name: "exec", Arguments: sleep})
		gaveUp <- err
	}()
	container := w.status("task").Container
	sleeps := func() bool { return strings.Contains(w.engine().processes(container), "sleep 7004") }
	w.eventually("the command", sleeps)
	giveUp()
	if err := <-gaveUp; !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	w.eventually("its end", func() bool { return !sleeps() })
	check(t, given.session.Close())
}

func TestClaudeCodeListsTheMCPTools(t *testing.T) {
	w := newWorld(t)
	api := w.serve(w.fakeClaude("true", "farewell"))
	servers := w.write("mcp.json",
		`{"mcpServers": {"foundry": {"command": "`+w.bin+`", "args": ["mcp", "--tool", "destroy=deny"]}}}`)
	check(t, os.Mkdir(w.path("empty"), 0o700))
	w.setenv("ANTHROPIC_BASE_URL", api.URL)
	w.setenv("ANTHROPIC_API_KEY", "stand-in")
	w.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
	events := w.in(w.path("empty")).must(w.tool("claude"), "-p", "hello", "--tools", "", "--mcp-config", servers,
		"--output-format", "stream-json", "--verbose")
	for _, tool := range []string{"create", "list", "exec", "read_file", "write_file", "diff", "checkpoint"} {
		w.contains("Claude Code's tools", events, `"mcp__foundry__`+tool+`"`)
	}
	if strings.Contains(events, "mcp__foundry__destroy") {
		t.Error("a denied tool is listed")
	}
}
