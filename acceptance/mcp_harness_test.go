//go:build acceptance

package acceptance

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestClaudeCodeDoesATaskOverMCP(t *testing.T) {
	w := newWorld(t)
	app := w.project("app", "index.html", "<h1>\nWelcome\n</h1>\n", ".foundry.yaml", "network: {allow: [site.test]}")
	const box = `"sandbox": "task"`
	// The stand-in goes on only if the result that Claude Code has passed to it has want. The first is a warning.
	steps := []struct{ tool, input, want string }{
		{"create", `"name": "task", "branch": "greeting"`, "network.allow: site.test"},
		{"start_job", box + `, "script": "exec python3 -m http.server $PORT", "env": {"PORT": "8000"}`, "running"},
		{"list_files", box, "index.html"},
		{"read_file", box + `, "path": "index.html", "start_line": 2, "end_line": 2`, "Welcome"},
		{"edit_file", box + `, "path": "index.html", "old_string": "Welcome", "new_string": "Hello"`, "replacements"},
		{"exec", box + `, "script": "curl -fsS --retry 30 --retry-delay 1 --retry-all-errors localhost:8000"`, "Hello"},
		{"ports", box + `, "add": 8000`, "http://127.0.0.1:"},
		{"kill_job", box + `, "job": 1`, "killed"},
		{"read_job", box + `, "job": 1`, "GET / HTTP/1.1"},
		{"diff", box + `, "path": "index.html"`, "+Hello"},
	}
	api := w.serve(standIn(func(_ context.Context, request string) modelReply {
		results := toolResults(request)
		if !strings.Contains(request, "mcp__foundry__create") {
			return modelReply{text: "There are no tools."}
		} else if done := len(results); done > 0 && !strings.Contains(results[done-1], steps[done-1].want) {
			return modelReply{text: "Stuck at " + steps[done-1].tool + ": " + results[done-1]}
		} else if done == len(steps) {
			return modelReply{text: "All done."}
		}
		next := steps[len(results)]
		return modelReply{tool: "mcp__foundry__" + next.tool, call: "toolu_" + next.tool, input: "{" + next.input + "}"}
	}))
	servers := w.write("mcp.json", fmt.Sprintf(`{"mcpServers": {"foundry": {"command": %q,
		"args": ["mcp", "--repo", %q], "env": {"ANTHROPIC_BASE_URL": "", "ANTHROPIC_API_KEY": ""}}}}`, w.bin, app))
	check(t, os.Mkdir(w.path("empty"), 0o700))
	w.setenv("ANTHROPIC_BASE_URL", api.URL)
	w.setenv("ANTHROPIC_API_KEY", "stand-in")
	w.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")

	said := w.in(w.path("empty")).must(w.tool("claude"), "-p", "Change the greeting", "--tools", "",
		"--mcp-config", servers, "--allowedTools", "mcp__foundry")

	w.equal("Claude's answer", said, "All done.")
	w.equal("the branch", w.status("task").Branch, "greeting")
	w.contains("the user's diff", w.foundry("diff", "task"), "-Welcome", "+Hello")
}

// toolResults returns the JSON of each result of a tool in a request to Anthropic's API.
func toolResults(request string) (results []string) {
	var body struct {
		Messages []struct{ Content json.RawMessage }
	}
	if json.Unmarshal([]byte(request), &body) != nil {
		return nil
	}
	for _, message := range body.Messages {
		var blocks []struct {
			Type    string
			Content json.RawMessage
		}
		if json.Unmarshal(message.Content, &blocks) != nil {
			continue // plain text
		}
		for _, block := range blocks {
			if block.Type == "tool_result" {
				results = append(results, string(block.Content))
			}
		}
	}
	return results
}

func TestAnMCPClientGoesOnAfterARestart(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	w.in(repo).must("sh", "-ec", `echo 'commands: [{prefix: [rm], decision: forbid}]' >.foundry.yaml
		git add .; git commit -qm Rules; echo private >README.md; git stash -q`)
	c := w.in(repo).mcp("--label", "run=7")
	c.wantFailure("create", `{"branch": "feature"}`, "already has a branch")
	for _, base := range []string{"stash", w.in(repo).git("rev-parse", "stash"), "--all"} {
		c.wantFailure("create", fmt.Sprintf(`{"base": %q}`, base), base)
	}
	c.call("create", `{"name": "task", "base": "feature"}`)
	const box = `{"sandbox": "task", `
	c.call("list_files", `{"sandbox": "task"}`, `"feature.txt"`, `"folder"`)
	// The base lacks this rule.
	c.wantFailure("start_job", box+`"command": ["rm", "feature.txt"]}`, "refused_by: rule")
	c.call("start_job", box+`"script": "cat; until [ -e go ]; do sleep 0.05; done; echo over", "stdin": "in,"}`)
	check(t, c.session.Close())

	w.wantExit(w.try("mcp", "--label", "mcp"), 2, "all clients")
	other := w.in(repo).mcp("--label", "run")
	other.call("list", `{}`, `"sandboxes":[]`)
	other.wantFailure("list_jobs", `{"sandbox": "task"}`, "not_found")
	check(t, other.session.Close())

	var progress output
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
			fmt.Fprintln(&progress, r.Params.Message)
		},
	})
	c = w.in(repo).connect(client, "--label", "run=7")
	c.call("list", `{}`, `"task"`)
	c.call("list_jobs", `{"sandbox": "task"}`, `"running"`)
	c.call("checkpoint", box+`"label": "early"}`)
	var calls sync.WaitGroup
	for tool, arguments := range map[string]string{
		"exec":     box + `"script": "echo halfway; until [ -e go ]; do sleep 0.05; done"}`,
		"read_job": box + `"job": 1, "wait_seconds": 90}`,
	} {
		params := &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments), Meta: mcp.Meta{}}
		params.SetProgressToken(tool)
		calls.Go(func() {
			if reply, err := c.session.CallTool(t.Context(), params); err != nil || reply.IsError {
				t.Errorf("%s: %+v, %v", tool, reply, err)
			}
		})
	}
	w.eventually("the progress", func() bool {
		return strings.Contains(progress.String(), "halfway") && strings.Contains(progress.String(), "in,")
	})
	c.call("write_file", box+`"path": "go", "content": "a\nb\nc"}`)
	calls.Wait()
	c.call("read_job", box+`"job": 1, "offset": 3}`, `"output":"over\n"`, `"exit_code":0`, `"next_offset":8`)
	c.call("read_file", box+`"path": "go", "start_line": 2}`, `"content":"b\nc"`, `"total_lines":3`)
	c.call("exec", box+`"script": "seq 1000", "max_output": 9}`, `"stdout_tail":"999\n1000\n"`, `"stdout_bytes":3893`)
	c.call("diff", box+`"path": "src"}`, `"files":[]`)
	c.call("rewind", `{"sandbox": "task"}`, `"early"`)
	c.wantFailure("read_file", box+`"path": "go"}`, "not_found")
	c.call("ports", box+`"add": 80}`, `"sandbox":80`)
	c.call("ports", box+`"remove": 80}`, `"forwarded":[]`)

	w.configure("mcp: {tools: {exec: deny, write_file: deny}}")
	c.wantFailure("start_job", box+`"script": "true"}`, "denies")
	c.wantFailure("edit_file", box+`"path": "README.md", "old_string": "hello", "new_string": ""}`, "denies")
	check(t, c.session.Close())
	redacting := w.mcp("task", "--redact")
	redacting.wantFailure("read_job", box+`"job": 1}`, "without --redact")
	w.sh("task", "mkdir d; echo text >d/ada@example.com; echo x >.envrc")
	listed := decode[struct{ Entries []struct{ Name string } }](w, redacting.call("list_files", box+`"path": "d"}`))
	shown := redacting.call("read_file", box+`"path": "d/`+listed.Entries[0].Name+`"}`, "text") +
		redacting.call("diff", `{"sandbox": "task"}`, "d/REDACTED_EMAIL_", "warning: .envrc could run")
	// Git quotes the first 80 bytes of this line at the head of the hunk.
	w.sh("task", "printf 'a%71s ada@example.com\\n1\\n2\\n3\\n4\\n' : >long; git add long; git commit -qm Long")
	w.sh("task", "echo 5 >>long")
	shown += redacting.call("diff", box+`"path": "long"}`, "+5")
	w.lacks("what the client got", shown, "ada@")
	check(t, redacting.session.Close())
}
