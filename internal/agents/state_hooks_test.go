package agents

import (
	"strings"
	"testing"
)

func TestStateHooksComeAfterTheUsers(t *testing.T) {
	const own = `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "echo own"}]}]}}`
	home, file, _ := rendered(t, userWith(t, map[string]string{
		".claude/settings.json": own, ".codex/hooks.json": own, ".config/opencode/plugins/own.js": "export {}",
		".codex/config.toml": "tui.terminal_title = ['model', 'run-state']",
	}))
	for _, name := range []string{".claude/settings.json", ".codex/hooks.json"} {
		_, afterOwn, _ := strings.Cut(file(name), "echo own")
		wantIn(t, name, afterOwn, hookProgram)
	}
	config := file(".codex/config.toml")
	wantIn(t, "Codex's settings", config, "hooks.json:stop:1:0'] trusted_hash", "['activity', 'run-state', 'model']")
	if strings.Contains(config, hookProgram) || strings.Contains(config, "stop:0:0") {
		t.Errorf("Codex has hooks in two files, or trusts one that the user doesn't:\n%s", config)
	}
	if _, pretends := home.Files[".config/opencode/package-lock.json"]; pretends {
		t.Error("the user's plugin would not get OpenCode's library")
	}
}
