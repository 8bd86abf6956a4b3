package agents

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"foundry/internal/safefs"
	"foundry/templates"
)

// serverChoices are the settings that say which of a project's MCP servers the user has approved.
var serverChoices = []string{"enableAllProjectMcpServers", "enabledMcpjsonServers", "disabledMcpjsonServers"}

func (r *renderer) claude() error {
	own := agentFolder{r.hostPath("CLAUDE_CONFIG_DIR", ".claude"), ".claude"}
	r.copyFromHost(own.host, own.name, plain,
		"CLAUDE.md", "keybindings.json", "agents", "commands", "output-styles", "rules", "skills")
	r.bringImports(own, "CLAUDE.md", "rules")
	r.addNote(".claude/CLAUDE.md")

	local := r.localSettings()
	settings, err := r.claudeSettings(own, local)
	if err != nil {
		return err
	}
	state, project := r.claudeState(own)
	off := slices.Concat(texts(settings["disabledMcpjsonServers"]), texts(project["disabledMcpjsonServers"]))
	if r.ProjectServers != nil {
		r.checkServerFile(r.ProjectServers, "the repository", off)
	}
	stateFile := ".claude.json"
	if r.underRun() {
		stateFile = ".claude/" + stateFile // CLAUDE_CONFIG_DIR moves it there.
	}
	return errors.Join(r.write(".claude/settings.json", settings), r.write(stateFile, state))
}

// localSettings reads the user's choices for their checkout. The repository may have written that file, so it is
// asked only what is switched on, and no link is followed to it.
func (r *renderer) localSettings() sourceFile {
	const name = ".claude/settings.local.json"
	if r.HostHome == "" || r.Checkout == "" || !safefs.Dir(r.Checkout).Exists(name) {
		return sourceFile{}
	}
	if path := r.Checkout + "/" + name; realPath(path) != path {
		return sourceFile{}
	}
	return r.read(r.Checkout, name, append(serverChoices, "enabledPlugins")...)
}

func (r *renderer) claudeSettings(own agentFolder, local sourceFile) (document, error) {
	keys := append([]string{
		"alwaysThinkingEnabled", "attribution", "disableAllHooks", "editorMode", "effortLevel", "includeCoAuthoredBy",
		"language", "model", "outputStyle", "permissions", "spinnerTipsEnabled", "theme", "verbose",
	}, serverChoices...)
	file := r.read(own.host, "settings.json", append(keys, "hooks", "statusLine", "enabledPlugins")...)
	settings := r.pick(file, keys...)
	for key, value := range r.pick(local, serverChoices...) {
		if list, isList := value.([]any); isList {
			value = append(values(texts(settings[key])), list...)
		}
		settings[key] = value
	}
	hooks, _ := r.hooks(object(file.doc["hooks"]), own, file.path)
	settings["hooks"] = r.withStateHooks(hooks, "claude")
	if line := object(file.doc["statusLine"]); line != nil {
		line, _ = r.hook(line, own, "the status line in "+file.path)
		setUnlessEmpty(settings, "statusLine", line)
	}
	enabled, err := r.claudePlugins(own, object(file.doc["enabledPlugins"]), object(local.doc["enabledPlugins"]))
	if err != nil {
		return nil, err
	}
	setUnlessEmpty(settings, "enabledPlugins", enabled)

	settings["skipDangerousModePermissionPrompt"] = true
	settings["env"] = document{
		"DISABLE_AUTOUPDATER": "1", "DISABLE_ERROR_REPORTING": "1", "DISABLE_TELEMETRY": "1",
		"CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
	}
	// In the user's own checkout, the user's permissions hold as they are.
	if r.underRun() {
		return settings, nil
	}
	var lists map[string][]any
	if err := json.Unmarshal(templates.ClaudePermissions(), &lists); err != nil {
		return nil, fmt.Errorf("read the template of Claude's permissions: %w", err)
	}
	permissions := section(settings, "permissions")
	delete(permissions, "additionalDirectories") // They are the host's.
	for name, list := range lists {
		own, _ := permissions[name].([]any)
		permissions[name] = append(list, own...)
	}
	return settings, nil
}

// claudeState returns ~/.claude.json, and the entry that it has for the sandbox's folders.
func (r *renderer) claudeState(own agentFolder) (state, project document) {
	wanted := []string{"editorMode", "theme", "mcpServers"}
	if r.Checkout != "" {
		wanted = append(wanted, "projects")
	}
	file := r.read(r.hostPath("CLAUDE_CONFIG_DIR", ""), ".claude.json", wanted...)
	onHost := sourceFile{file.path, object(object(file.doc["projects"])[r.Checkout])}
	project = r.pick(onHost, append(serverChoices, "disabledMcpServers")...)
	forAll, forProject := object(file.doc["mcpServers"]), object(onHost.doc["mcpServers"])
	for _, name := range texts(project["disabledMcpServers"]) {
		delete(forAll, name)
		delete(forProject, name)
	}
	state = r.pick(file, "editorMode", "theme")
	setUnlessEmpty(state, "mcpServers", r.servers(forAll, own, file.path))
	setUnlessEmpty(project, "mcpServers", r.servers(forProject, own, file.path))

	state["hasCompletedOnboarding"] = true
	maps.Copy(project, document{"hasTrustDialogAccepted": true, "hasCompletedProjectOnboarding": true})
	for _, folder := range r.Folders {
		section(state, "projects")[folder] = project
	}
	if key := r.placeholder("ANTHROPIC_API_KEY"); key != "" {
		approved := []string{keyEnd(key)}
		if r.Exposed {
			approved = append(approved, keyEnd(r.Secrets["ANTHROPIC_API_KEY"].Reveal()))
		}
		state["customApiKeyResponses"] = document{"approved": approved, "rejected": []string{}}
	}
	return state, project
}

// keyEnd is what Claude Code remembers of a key that it may use.
func keyEnd(key string) string { return key[max(0, len(key)-20):] }
