package agents

func (r *renderer) codex() error {
	dir := r.hostPath("CODEX_HOME", ".codex")
	r.copyFromHost(dir, ".codex", "AGENTS.md", "prompts", "rules", "skills")
	r.addNote(".codex/AGENTS.md")

	settings := r.readSettings(dir, "config.toml", "mcp_servers",
		"approval_policy", "developer_instructions", "hide_agent_reasoning", "model", "model_reasoning_effort",
		"model_reasoning_summary", "model_verbosity", "notice", "personality", "tui", "web_search")
	// Codex's own sandbox needs namespaces, which a container without capabilities can't make.
	settings["sandbox_mode"] = "danger-full-access"
	settings["check_for_update_on_startup"] = false
	// The daemon runs from a copy of the program that it puts in the home, and keeps that up to date.
	settings["features"] = document{"daemon_auto_start": false}
	settings["analytics"] = document{"enabled": false}
	for _, folder := range r.Folders {
		section(settings, "projects")[folder] = document{"trust_level": "trusted"}
	}
	// Codex's terminal interface ignores the variable.
	if key := r.placeholder("OPENAI_API_KEY"); key != "" {
		if err := r.write(".codex/auth.json", document{"auth_mode": "apikey", "OPENAI_API_KEY": key}); err != nil {
			return err
		}
	}
	return r.write(".codex/config.toml", settings)
}
