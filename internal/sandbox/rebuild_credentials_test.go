package sandbox_test

import (
	"os"
	"path/filepath"
	"testing"

	"foundry/internal/plan"
	"foundry/internal/sandbox"
)

func TestARebuildGivesAFirstKeyToTheAgentsWhoseSettingsAreUnchanged(t *testing.T) {
	w := newWorld(t)
	box := w.create(request("box"))
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(box.HomeDir(), name))
		check(t, err)
		return string(content)
	}
	const own = `{"numStartups": 1}`
	w.write(filepath.Join(box.HomeDir(), ".claude.json"), own)
	w.with(func() {
		for _, name := range []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"} {
			w.env[name] = "a-real-key-for-" + name
		}
	})
	_, err := sandbox.Rebuild(t.Context(), box, plan.Amendment{})
	check(t, err)
	contains(t, read(".gemini/settings.json"), "gemini-api-key")
	contains(t, read(".config/opencode/opencode.json"), "{env:GEMINI_API_KEY}")
	contains(t, read(".codex/auth.json"), "foundry-placeholder")
	if got := read(".claude.json"); got != own {
		t.Errorf("a file that the agent had changed is now %s", got)
	}
}
