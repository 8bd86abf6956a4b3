package agents

import (
	"bytes"
	"errors"
	"maps"
	"path/filepath"
	"regexp"

	"foundry/internal/safefs"
)

func (r *renderer) gemini() error {
	own := agentFolder{r.hostPath("", ".gemini"), ".gemini"}
	r.copyFromHost(own.host, own.name, plain, "GEMINI.md", "agents", "commands", "skills")
	r.bringImports(own, "GEMINI.md")
	r.addNote(".gemini/GEMINI.md")

	file := r.read(own.host, "settings.json")
	settings := r.pick(file, "general", "hooksConfig", "model", "output", "ui")
	setUnlessEmpty(settings, "mcpServers", r.servers(object(file.doc["mcpServers"]), own, file.path))
	hooks, _ := r.hooks(object(file.doc["hooks"]), own, file.path)
	settings["hooks"] = r.withStateHooks(hooks, "gemini")
	if !r.underRun() {
		// The window's title tells the guest what no hook does.
		maps.Copy(section(settings, "ui"), document{"hideWindowTitle": false, "dynamicWindowTitle": true})
	}
	if err := r.geminiExtensions(own); err != nil {
		return err
	}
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
func OwnLogins(home safefs.Folder) []string {
	found := []string{}
	for _, store := range []struct{ program, path, mark string }{
		{"claude", ".claude/.credentials.json", `"accessToken"`},
		{"codex", ".codex/auth.json", `"access_token"`},
		{"gemini", ".gemini/oauth_creds.json", `"access_token"`},
		{"opencode", ".local/share/opencode/auth.json", `"type"`},
		{"gh", ".config/gh/hosts.yml", "oauth_token:"},
	} {
		content, err := home.ReadFile(store.path, maxFileSize)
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
	r.copyFromHost(dir, to, plain,
		"AGENTS.md", "agent", "agents", "command", "commands", "skill", "skills", "themes", "tui.json")
	r.copyFromHost(dir, to, scripts, "package.json", "plugin", "plugins")
	r.addNote(to + "/AGENTS.md")

	settings := document{}
	for _, name := range []string{"opencode.json", "opencode.jsonc"} {
		file := r.read(dir, name)
		maps.Copy(settings, r.pick(file,
			"default_agent", "keybinds", "model", "permission", "small_model", "theme", "tui"))
		setUnlessEmpty(settings, "mcp", r.servers(object(file.doc["mcp"]), agentFolder{dir, to}, file.path))
		// OpenCode installs those that are packages. One with options or a path is the host's affair.
		plugins, _ := file.doc["plugin"].([]any)
		for _, entry := range plugins {
			name := text(entry)
			if regexp.MustCompile(`^[\w@][\w@/.^~-]*$`).MatchString(name) && !r.Secrets.InText(name) {
				settings["plugin"] = append(values(texts(settings["plugin"])), name)
			} else {
				r.skip("a plugin in "+file.path, errors.New("it has a path or options; put it in the folder plugins"))
			}
		}
	}
	if err := r.addStatePlugin(to, settings); err != nil {
		return err
	}
	settings["autoupdate"] = false
	// OpenCode looks for Google's key under another name.
	if r.placeholder("GEMINI_API_KEY") != "" {
		section(settings, "provider", "google", "options")["apiKey"] = "{env:GEMINI_API_KEY}"
	}
	return r.write(to+"/opencode.json", settings)
}
