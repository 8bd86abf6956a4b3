//go:build acceptance

package acceptance

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// asBedrock serves a stand-in for the Messages API as Bedrock would: each event is a message of AWS's event stream.
func asBedrock(messages http.Handler) http.Handler {
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/invoke-with-response-stream") {
			rw.Header().Set("Content-Type", "application/json")
			fmt.Fprint(rw, "{}")
			return
		}
		events := httptest.NewRecorder()
		messages.ServeHTTP(events, httptest.NewRequest(http.MethodPost, "/v1/messages", r.Body))
		rw.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
		for line := range strings.Lines(events.Body.String()) {
			if data, ok := strings.CutPrefix(line, "data: "); ok {
				fmt.Fprintf(rw, "%s", awsChunk(data))
			}
		}
	})
}

func awsChunk(event string) []byte {
	// Each header is a name's length, the name, the type "string", the value's length and the value.
	const headers = "\x0d:message-type\x07\x00\x05event" + "\x0b:event-type\x07\x00\x05chunk"
	const framing = 16
	content := headers + fmt.Sprintf(`{"bytes":%q}`, base64.StdEncoding.EncodeToString([]byte(event)))
	add := binary.BigEndian.AppendUint32
	message := add(add(nil, uint32(framing+len(content))), uint32(len(headers)))
	message = append(add(message, crc32.ChecksumIEEE(message)), content...)
	return add(message, crc32.ChecksumIEEE(message))
}

// The config is the manual's own.
func TestClaudeCodeRunsOnBedrockByTheManualsRecipe(t *testing.T) {
	w := newWorld(t)
	manual, err := os.ReadFile(filepath.Join("..", "docs", "credentials.md"))
	check(t, err)
	_, recipe, _ := strings.Cut(string(manual), "### Claude Code on Amazon Bedrock")
	_, recipe, _ = strings.Cut(recipe, "```yaml\n")
	recipe, _, _ = strings.Cut(recipe, "```")
	const key = "the-real-bedrock-key"
	model := w.serveHosts(asBedrock(w.fakeClaude("env >agent.env", "All done.")), recipe,
		"bedrock-runtime.us-east-1.amazonaws.com", "bedrock.us-east-1.amazonaws.com")
	w.setenv("AWS_BEARER_TOKEN_BEDROCK", key)
	box := w.create(w.repo("app"), w.toolMount("claude"))

	w.contains("Claude's answer", w.sh(box.Name, "claude -p hello --dangerously-skip-permissions"), "All done.")
	w.equal("the key that Bedrock saw", model.last(w).Header.Get("Authorization"), "Bearer "+key)
	w.contains("the agent's variables", w.sh(box.Name, "cat agent.env"), "CLAUDE_CODE_USE_BEDROCK=1")
	w.equal("files with the key", w.run("grep", "-rlD", "skip", key, string(w.home)).stdout, "")
}
