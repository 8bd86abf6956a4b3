//go:build acceptance

package acceptance

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// wantSecretHidden fails if secret is anywhere that the sandbox or the engine can see, or
// under the foundry home. The placeholder in variable shows that the search works.
func (w *world) wantSecretHidden(box sandbox, variable, secret string) {
	w.t.Helper()
	placeholder := w.sh(box.Name, "printenv "+variable)
	// Without capabilities, only a process's own user may read its environment.
	processes := w.foundry("exec", box.Name, "--", "env")
	const environments = "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; true"
	for row := range strings.Lines(w.engine().processes(box.Container)) {
		ids := strings.Fields(row)
		processes += w.engine().shAs(ids[0]+":"+ids[1], box.Container, environments)
	}
	w.contains("the container's processes", processes, variable+"="+placeholder)
	files := w.engine().sh(box.Container,
		"tar -c --exclude=/proc --exclude=/sys --exclude=/usr --exclude=/opt/tools /; true")
	if !strings.Contains(files, "workspace/README.md") {
		w.t.Error("the container's files were not searched")
	}
	places := map[string]string{
		"the container's processes":  processes,
		"the container's files":      files,
		"what the engine has stored": w.engine().describe(box.Container),
		"the gateway's command line": w.must("cat", fmt.Sprintf("/proc/%d/cmdline", box.GatewayPID)),
	}
	check(w.t, filepath.WalkDir(string(w.home), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		places[path] = string(data)
		return err
	}))
	for place, content := range places {
		if strings.Contains(content, secret) {
			w.t.Errorf("the real %s is in %s", variable, place)
		}
	}
}

func TestClaudeCodeCommitsAndNeverHoldsTheKey(t *testing.T) {
	w := newBareWorld(t)
	const key = "sk-ant-api03-the-real-key-of-this-test-0123456789"
	model := w.serveTLS(w.fakeClaude("env >agent.env && git add . && git commit -m 'Work by the agent'", "All done."),
		"api.anthropic.com")
	w.configure("network: {connect_to: {api.anthropic.com: %q}}", model.addr())
	w.setenv("ANTHROPIC_API_KEY", key)
	box := w.create(w.remote(w.repo("app")), w.toolMount("claude"))

	said := w.foundry("exec", box.Name, "--", "claude", "-p", "Commit something", "--dangerously-skip-permissions")

	w.contains("Claude's answer", said, "All done.")
	turns := 0
	for _, r := range model.requests() {
		if r.URL.Path == "/v1/messages" {
			turns++
			w.equal("the key that the model saw", r.Header.Get("X-Api-Key"), key)
		}
	}
	if turns < 2 {
		t.Errorf("the model had %d turns, want a tool call and an answer", turns)
	}
	host := w.in(box.Worktree)
	w.equal("the host's last commit", host.git("log", "-1", "--format=%s, %an <%ae>"),
		"Work by the agent, Test User <user@example.test>")
	w.equal("the host's status", host.git("status", "--porcelain"), "")
	w.wantSecretHidden(box, "ANTHROPIC_API_KEY", key)
}
