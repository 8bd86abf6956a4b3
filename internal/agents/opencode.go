package agents

import (
	"maps"
	"path/filepath"
)

func (r *renderer) opencode() error {
	const to = ".config/opencode"
	dir := r.hostPath("XDG_CONFIG_HOME", ".config")
	if dir != "" {
		dir = filepath.Join(dir, "opencode")
	}
	r.copyFromHost(dir, to,
		"AGENTS.md", "agent", "agents", "command", "commands", "skill", "skills", "themes", "tui.json")
	r.addNote(to + "/AGENTS.md")

	settings := document{}
	for _, name := range []string{"opencode.json", "opencode.jsonc"} {
		maps.Copy(settings, r.readSettings(dir, name, "mcp",
			"default_agent", "keybinds", "model", "permission", "small_model", "theme", "tui"))
	}
	settings["autoupdate"] = false
	// OpenCode looks for Google's key under another name.
	if r.placeholder("GEMINI_API_KEY") != "" {
		section(settings, "provider", "google", "options")["apiKey"] = "{env:GEMINI_API_KEY}"
	}
	return r.write(to+"/opencode.json", settings)
}
