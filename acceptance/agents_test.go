//go:build acceptance

package acceptance

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// playModels stands in for OpenAI's Responses API and for Gemini. It answers
// only a request that carries the user's instructions and the note on the sandbox.
func playModels(rw http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	text := "Not briefed."
	if err == nil && strings.Contains(string(body), "Prefer tabs") && strings.Contains(string(body), "foundry.internal/refusals") {
		text = "All done."
	}
	switch {
	case r.Header.Get("Upgrade") != "":
		rw.WriteHeader(http.StatusUpgradeRequired)
	case r.URL.Path == "/v1/responses":
		rw.Header().Set("Content-Type", "text/event-stream")
		for _, event := range [][2]string{
			{"response.created", `"response":{"id":"resp_1"}`},
			{"response.output_item.done", `"item":{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":"` + text + `"}]}`},
			{"response.completed", `"response":{"id":"resp_1","usage":{"input_tokens":30,"output_tokens":12,"total_tokens":42}}`},
		} {
			fmt.Fprintf(rw, "event: %s\ndata: {\"type\":%[1]q,%s}\n\n", event[0], event[1])
		}
	case strings.HasSuffix(r.URL.Path, ":streamGenerateContent"):
		rw.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(rw, `data: {"candidates":[{"content":{"role":"model","parts":[{"text":%q}]},"finishReason":"STOP"}],`+
			`"usageMetadata":{"promptTokenCount":30,"candidatesTokenCount":12,"totalTokenCount":42}}`+"\r\n\r\n", text)
	default:
		fmt.Fprint(rw, "{}")
	}
}

func TestCodexAndGeminiFinishATurnWithPlaceholders(t *testing.T) {
	for _, c := range []struct{ program, instructions, variable, host, header, command string }{
		{"codex", ".codex/AGENTS.md", "OPENAI_API_KEY", "api.openai.com", "Authorization", "codex exec hello"},
		{"gemini", ".gemini/GEMINI.md", "GEMINI_API_KEY", "generativelanguage.googleapis.com", "X-Goog-Api-Key", "gemini --model gemini-2.5-flash --prompt hello"},
	} {
		t.Run(c.program, func(t *testing.T) {
			w := newWorld(t)
			const key = "the-real-key-of-this-test"
			model := w.route(http.HandlerFunc(playModels), "  deny: [chatgpt.com]", c.host)
			w.setenv(c.variable, key)
			w.write("home/"+c.instructions, "Prefer tabs.")
			box := w.create(w.repo("app"), w.toolMount(c.program))

			w.contains("the answer", w.sh(box.Name, c.command), "All done.")
			w.contains("the key that the model saw", model.last(w).Header.Get(c.header), key)
			type status struct {
				Gateway struct{ Usage struct{ Tokens int } }
			}
			w.equal("the tokens", fmt.Sprint(decode[status](w, w.foundry("status", box.Name, "--json")).Gateway.Usage.Tokens), "42")
			w.equal("files with the key", w.run("grep", "-rlD", "skip", key, string(w.home)).stdout, "")
			w.equal("the worktree", w.sh(box.Name, "git status --porcelain"), "")
		})
	}
}

func TestASandboxSaysWhatItsAgentsLackAndHold(t *testing.T) {
	w := newWorld(t)
	w.write("home/.claude.json", `{"mcpServers": {"private": {"command": "npx", "env": {"DB_PASSWORD": "hunter2"}}}}`)
	w.contains("new", w.try("new", w.repo("app"), "--name", "box").stderr, "export ANTHROPIC_API_KEY", "the MCP server private")
	const holds = "holds a login of its own"
	if status := w.foundry("status", "box"); strings.Contains(status, holds) {
		t.Errorf("there is no login yet:\n%s", status)
	}
	w.sh("box", `echo '{"claudeAiOauth": {"accessToken": "x"}}' >~/.claude/.credentials.json`)
	w.contains("the status", w.foundry("status", "box"), holds, "claude")
}

// Each agent shows its input box only once no wizard, trust or login prompt is left.
// Codex draws one while it loads too, so there the sign is the session's status line.
func TestAgentsOpenReady(t *testing.T) {
	w := newWorld(t)
	w.route(reply("{}"), "  deny: [chatgpt.com, 'group:opencode', 'group:registries']", "api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com")
	for _, variable := range []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"} {
		w.setenv(variable, "real-value-of-"+variable)
	}
	box := w.create(w.repo("app"), w.toolMount("claude"))
	for program, inputBox := range map[string]string{"claude": "for shortcuts", "codex": "· /workspace", "gemini": "Type your message"} {
		w.tool(program)
		w.sh(box.Name, "tmux -u new-session -d -x 120 -y 40 -s "+program+" "+program)
		var screen string
		ready := poll(patience, func() bool {
			screen = w.sh(box.Name, "tmux capture-pane -p -t "+program)
			return strings.Contains(screen, inputBox)
		})
		if lower := strings.ToLower(screen); !ready || strings.Contains(lower, "trust") || strings.Contains(lower, "login") || strings.Contains(lower, "sign in") {
			t.Errorf("%s is not ready:\n%s", program, screen)
		}
	}
}
