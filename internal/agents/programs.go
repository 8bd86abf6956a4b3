package agents

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"

	"foundry/internal/safefs"
	"foundry/templates"
)

func (r *renderer) claude() error {
	dir := r.hostPath("CLAUDE_CONFIG_DIR", ".claude")
	r.copyFromHost(dir, ".claude",
		"CLAUDE.md", "keybindings.json", "agents", "commands", "output-styles", "rules", "skills")
	r.addNote(".claude/CLAUDE.md")

	settings := r.readSettings(dir, "settings.json", "",
		"alwaysThinkingEnabled", "attribution", "editorMode", "effortLevel", "includeCoAuthoredBy", "language",
		"model", "outputStyle", "permissions", "spinnerTipsEnabled", "theme", "verbose")
	settings["skipDangerousModePermissionPrompt"] = true
	settings["env"] = document{"DISABLE_AUTOUPDATER": "1", "DISABLE_ERROR_REPORTING": "1", "DISABLE_TELEMETRY": "1"}
	var lists map[string][]any
	if err := json.Unmarshal(templates.ClaudePermissions(), &lists); err != nil {
		return fmt.Errorf("read the template of Claude's permissions: %w", err)
	}
	permissions := section(settings, "permissions")
	delete(permissions, "additionalDirectories") // They are the host's.
	for name, list := range lists {
		own, _ := permissions[name].([]any)
		permissions[name] = append(list, own...)
	}

	state := r.readSettings(r.hostPath("CLAUDE_CONFIG_DIR", ""), ".claude.json", "mcpServers", "editorMode", "theme")
	state["hasCompletedOnboarding"] = true
	trusted := document{"hasTrustDialogAccepted": true, "hasCompletedProjectOnboarding": true}
	for _, folder := range r.Folders {
		section(state, "projects")[folder] = trusted
	}
	if key := r.placeholder("ANTHROPIC_API_KEY"); key != "" {
		approved := []string{keyEnd(key)}
		if r.Exposed {
			approved = append(approved, keyEnd(r.Secrets["ANTHROPIC_API_KEY"].Reveal()))
		}
		state["customApiKeyResponses"] = document{"approved": approved, "rejected": []string{}}
	}
	return errors.Join(r.write(".claude/settings.json", settings), r.write(".claude.json", state))
}

// keyEnd is what Claude Code remembers of a key that it may use.
func keyEnd(key string) string { return key[max(0, len(key)-20):] }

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

func (r *renderer) gemini() error {
	dir := r.hostPath("", ".gemini")
	r.copyFromHost(dir, ".gemini", "GEMINI.md", "agents", "commands", "skills")
	r.addNote(".gemini/GEMINI.md")

	settings := r.readSettings(dir, "settings.json", "mcpServers", "general", "model", "output", "ui")
	section(settings, "general")["enableAutoUpdate"] = false
	section(settings, "general")["enableAutoUpdateNotification"] = false
	section(settings, "privacy")["usageStatisticsEnabled"] = false
	section(settings, "ide")["hasSeenNudge"] = true
	if r.placeholder("GEMINI_API_KEY") != "" {
		section(settings, "security", "auth")["selectedType"] = "gemini-api-key"
	}
	trusted := document{}
	for _, folder := range r.Folders {
		trusted[folder] = "TRUST_FOLDER"
	}
	return errors.Join(r.write(".gemini/settings.json", settings), r.write(".gemini/trustedFolders.json", trusted))
}

// OwnLogins names the programs that have stored a login in a sandbox's home.
// It is a hint for the user: a sandbox can keep a secret anywhere.
func OwnLogins(home string) []string {
	found := []string{}
	for _, store := range []struct{ program, path, mark string }{
		{"claude", ".claude/.credentials.json", `"accessToken"`},
		{"codex", ".codex/auth.json", `"access_token"`},
		{"gemini", ".gemini/oauth_creds.json", `"access_token"`},
		{"opencode", ".local/share/opencode/auth.json", `"type"`},
		{"gh", ".config/gh/hosts.yml", "oauth_token:"},
	} {
		content, err := safefs.Dir(home).ReadFile(store.path, maxFileSize)
		if err == nil && bytes.Contains(content, []byte(store.mark)) {
			found = append(found, store.program)
		}
	}
	return found
}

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
