//go:build acceptance

package acceptance

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestCodexAndGeminiFinishATurnWithPlaceholders(t *testing.T) {
	for _, c := range []struct{ program, instructions, variable, host, header, command string }{
		{"codex", ".codex/AGENTS.md", "OPENAI_API_KEY", "api.openai.com", "Authorization", "codex exec hello"},
		{"gemini", ".gemini/GEMINI.md", "GEMINI_API_KEY", "generativelanguage.googleapis.com", "X-Goog-Api-Key",
			"gemini --model gemini-2.5-flash --prompt hello"},
	} {
		t.Run(c.program, func(t *testing.T) {
			w := newWorld(t)
			const key = "the-real-key-of-this-test"
			model := w.serveHosts(http.HandlerFunc(fakeModels), "  deny: [chatgpt.com]", c.host)
			w.setenv(c.variable, key)
			w.write("home/"+c.instructions, "Prefer tabs.")
			box := w.create(w.repo("app"), w.toolMount(c.program))

			w.contains("the answer", w.sh(box.Name, c.command), "All done.")
			w.contains("the key that the model saw", model.last(w).Header.Get(c.header), key)
			type status struct {
				Gateway struct{ Usage struct{ Tokens int } }
			}
			usage := decode[status](w, w.foundry("status", box.Name, "--json")).Gateway.Usage
			w.equal("the tokens", fmt.Sprint(usage.Tokens), "42")
			w.equal("files with the key", w.run("grep", "-rlD", "skip", key, string(w.home)).stdout, "")
			w.equal("the worktree", w.sh(box.Name, "git status --porcelain"), "")
		})
	}
}

func TestCodexUnderABudgetLeavesItsWebSocketAtOnce(t *testing.T) {
	w := newWorld(t)
	w.serveHosts(http.HandlerFunc(fakeModels), "  deny: [chatgpt.com]", "api.openai.com")
	w.setenv("OPENAI_API_KEY", "the-real-key-of-this-test")
	w.write("home/.codex/AGENTS.md", "Prefer tabs.")
	box := w.create(w.repo("app"), w.toolMount("codex"), "--max-tokens", "1000")

	w.contains("the answer", w.sh(box.Name, "codex exec hello"), "All done.")
	refused := strings.Count(w.foundry("audit", box.Name, "--denied", "--json"), `"token_budget"`)
	w.equal("the attempts at a WebSocket", fmt.Sprint(refused), "1")
	w.contains("the status", w.foundry("status", box.Name, "--json"), `"tokens": 42`)
	w.equal("Codex's daemon", w.sh(box.Name, `codex features list | awk '/^daemon_auto_start/ {print $NF}'`), "false")
}

func TestClaudeCodeSendsABaseURLOnlyItsModelCalls(t *testing.T) {
	w := newWorld(t)
	const key = "the-other-servers-key"
	anthropic := w.serveHosts(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		const unknownKey = `{"type":"error","error":{"type":"authentication_error","message":"invalid x-api-key"}}`
		http.Error(rw, unknownKey, http.StatusUnauthorized)
	}), "", "api.anthropic.com")
	other := w.serveTLS(w.fakeClaude("true", "All done."))
	w.setenv("ANTHROPIC_API_KEY", key)
	w.setenv("ANTHROPIC_BASE_URL", other.URL)
	box := w.create(w.repo("app"), w.toolMount("claude"))

	w.contains("the answer", w.sh(box.Name, "claude -p hello --dangerously-skip-permissions"), "All done.")
	for _, r := range other.requests() {
		w.equal("a request to the other server", r.URL.Path+" "+r.Header.Get("X-Api-Key"), "/v1/messages "+key)
	}
	w.contains("the calls that went nowhere", w.foundry("audit", box.Name, "--denied", "--json"), `"reason":"base_url"`)
	for _, r := range anthropic.requests() {
		if strings.Contains(fmt.Sprint(r.Header), key) {
			t.Errorf("the key went to Anthropic, at %s", r.URL.Path)
		}
	}
}

func TestMissingKeysAndLoginsInsideAreReported(t *testing.T) {
	w := newWorld(t)
	w.write("home/.claude.json", `{"mcpServers": {"private": {"command": "npx", "env": {"DB_PASSWORD": "hunter2"}}}}`)
	w.contains("new", w.try("new", w.repo("app"), "--name", "box").stderr, "export ANTHROPIC_API_KEY",
		"the MCP server private")
	const holds = "holds a login of its own"
	if status := w.foundry("status", "box"); strings.Contains(status, holds) {
		t.Errorf("there is no login yet:\n%s", status)
	}
	w.sh("box", `echo '{"claudeAiOauth": {"accessToken": "x"}}' >~/.claude/.credentials.json`)
	w.contains("the status", w.foundry("status", "box"), holds, "claude")
}
