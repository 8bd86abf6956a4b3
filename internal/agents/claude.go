package agents

import (
	"encoding/json"
	"errors"
	"fmt"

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
