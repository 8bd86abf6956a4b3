package agents

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"foundry/internal/guest"
	"foundry/templates"
)

const hookProgram = "/foundry/etc/bin/" + guest.Hook

// stateEvents are those by which each agent tells its state. None comes with each use of a tool, which it would slow.
var stateEvents = map[string][]string{
	"claude": {"SessionStart", "UserPromptSubmit", "PermissionRequest", "Elicitation", "Stop", "StopFailure"},
	"codex":  {"UserPromptSubmit", "PermissionRequest", "Stop"},
	"gemini": {"SessionStart", "BeforeAgent", "Notification", "AfterAgent"},
}

// reportedEvents is empty under `foundry run`, which has no guest to tell.
func (s Setup) reportedEvents(agent string) []string {
	if s.underRun() {
		return nil
	}
	return stateEvents[agent]
}

func stateHook(agent string) document {
	hook := document{"type": "command", "command": hookProgram + " " + agent}
	if agent == "gemini" {
		hook["name"] = "foundry" // It shows this while the hook runs.
	}
	return hook
}

// withStateHooks adds foundry's hooks after the user's, whose places stay as they are.
func (s Setup) withStateHooks(hooks document, agent string) document {
	for _, event := range s.reportedEvents(agent) {
		groups, _ := hooks[event].([]any)
		hooks[event] = append(groups, document{"hooks": []any{stateHook(agent)}})
	}
	return hooks
}

// addStateHooks adds them to the hooks of one of Codex's files, and notes them as reviewed.
func (l codexLayers) addStateHooks(hooks document, name string) error {
	l.withStateHooks(hooks, "codex")
	for _, event := range l.reportedEvents("codex") {
		place := hookPlace{event: event, group: len(documents(hooks[event])) - 1}
		hash, err := hookHash(keptHook{was: place}, stateHook("codex"))
		if err != nil {
			return err
		}
		l.trust[hookKey(l.inGuestHome(path.Join(l.own.name, name)), place)] = document{"trusted_hash": hash}
	}
	return nil
}

// showStateInTitle has Codex begin its window's title with its state, which tells the guest what no hook does.
func showStateInTitle(tui document) {
	first, rest := []string{"activity", "run-state"}, []string{"project-name"}
	if chosen, ok := tui["terminal_title"]; ok {
		rest = slices.DeleteFunc(texts(chosen), func(item string) bool { return slices.Contains(first, item) })
	}
	tui["terminal_title"] = append(first, rest...)
}

// addStatePlugin gives OpenCode, whose folder is dir, a plugin in place of hooks.
func (r *renderer) addStatePlugin(dir string, settings document) error {
	if r.underRun() {
		return nil
	}
	ownCode := slices.ContainsFunc(slices.Collect(maps.Keys(r.Files)), func(name string) bool {
		return strings.HasPrefix(name, dir+"/plugin") || name == dir+"/package.json"
	})
	r.Files[dir+"/plugins/foundry-state.js"] = File{templates.OpenCodePlugin(), 0o644}
	if ownCode || settings["plugin"] != nil {
		return nil
	}
	// With any plugin, OpenCode waits until it has installed a library for them, or failed to. This one needs none.
	installed := document{}
	section(installed, "packages", "", "dependencies")["@opencode-ai/plugin"] = "*"
	return errors.Join(r.write(dir+"/package-lock.json", installed),
		r.write(dir+"/node_modules/.package-lock.json", document{}))
}
