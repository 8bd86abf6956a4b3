package agents

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"foundry/internal/safefs"
)

var codexKeys = []string{
	"approval_policy", "developer_instructions", "hide_agent_reasoning", "model", "model_context_window",
	"model_provider", "model_reasoning_effort", "model_reasoning_summary", "model_verbosity", "notice", "oss_provider",
	"personality", "review_model", "service_tier", "tui", "web_search",
}

const profileSuffix = ".config.toml"

func (r *renderer) codex() error {
	own := agentFolder{r.hostPath("CODEX_HOME", ".codex"), ".codex"}
	r.copyFromHost(own.host, own.name, plain, "AGENTS.md", "prompts", "rules", "skills")
	r.addNote(".codex/AGENTS.md")

	base := r.read(own.host, "config.toml")
	profiles := r.codexProfiles(own, base)
	// Codex no longer has a default profile, and an older one on the host may.
	maps.Copy(base.doc, object(object(base.doc["profiles"])[text(base.doc["profile"])]))
	layers := codexLayers{r, own, object(object(base.doc["hooks"])["state"]), document{}, map[string]bool{}}
	settings := layers.settings(base, "config.toml")
	for _, name := range slices.Sorted(maps.Keys(profiles)) {
		if err := r.write(".codex/"+name, layers.settings(profiles[name], name)); err != nil {
			return err
		}
	}
	// Codex warns if both of these files have hooks.
	var err error
	if hooks := layers.hooks(r.read(own.host, "hooks.json", "hooks"), "hooks.json"); len(hooks) > 0 {
		err = layers.addStateHooks(hooks, "hooks.json")
		err = errors.Join(err, r.write(".codex/hooks.json", document{"hooks": hooks}))
	} else {
		err = layers.addStateHooks(section(settings, "hooks"), "config.toml")
	}
	if err != nil {
		return err
	}
	section(settings, "hooks")["state"] = layers.trust
	if !r.underRun() {
		showStateInTitle(section(settings, "tui"))
	}
	plugins := r.codexPlugins(own, object(base.doc["plugins"]))
	setUnlessEmpty(settings, "plugins", plugins)

	// Codex's own sandbox needs namespaces, which neither a container nor a confined command can make.
	settings["sandbox_mode"] = "danger-full-access"
	settings["check_for_update_on_startup"] = false
	// The daemon runs from a copy of the program that it puts in the home, and keeps that up to date.
	settings["features"] = document{"daemon_auto_start": false}
	if len(plugins) == 0 {
		// Otherwise each start tries to download a catalogue of them from GitHub.
		section(settings, "features")["plugins"] = false
	}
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

// codexProfiles returns the profiles by the names of their files. Codex once kept them as tables of config.toml.
func (r *renderer) codexProfiles(own agentFolder, base sourceFile) map[string]sourceFile {
	profiles := map[string]sourceFile{}
	for name, table := range object(base.doc["profiles"]) {
		profiles[name+profileSuffix] = sourceFile{base.path, object(table)}
	}
	if entries, err := safefs.Dir(realPath(own.host)).ReadDir("."); own.host != "" && err == nil {
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), profileSuffix) {
				profiles[entry.Name()] = r.read(own.host, entry.Name())
			}
		}
	}
	maps.DeleteFunc(profiles, func(name string, _ sourceFile) bool {
		return !regexp.MustCompile(`^\w[\w.-]*$`).MatchString(name) || r.Secrets.InText(name)
	})
	return profiles
}

// codexLayers adapts config.toml, and then the files that Codex lays over it.
type codexLayers struct {
	*renderer
	own agentFolder
	// hostTrust and trust record the hooks that the user has reviewed.
	hostTrust, trust document
	// ready has the model providers that came along, and says of each whether it can work as it is.
	ready map[string]bool
}

func (l codexLayers) settings(file sourceFile, name string) document {
	settings := l.pick(file, codexKeys...)
	setUnlessEmpty(settings, "mcp_servers", l.servers(object(file.doc["mcp_servers"]), l.own, file.path))
	setUnlessEmpty(settings, "hooks", l.hooks(file, name))
	l.addProviders(settings, file)
	l.checkChosenProvider(settings, file)
	if words := texts(file.doc["notify"]); len(words) > 0 {
		hook := document{"command": words[0], "args": values(words[1:])}
		if hook, ok := l.hook(hook, l.own, "notify in "+file.path); ok {
			settings["notify"] = append([]string{text(hook["command"])}, texts(hook["args"])...)
		}
	}
	return settings
}

func (l codexLayers) addProviders(settings document, file sourceFile) {
	providers := object(file.doc["model_providers"])
	for _, id := range sortedKeys(providers) {
		what, before := fmt.Sprintf("the model provider %s in %s", id, file.path), len(l.Unready)
		if l.Secrets.InText(id) {
			l.skip("a model provider in "+file.path, errSecret)
		} else if provider, err := l.provider(id, object(providers[id]), what); err != nil {
			l.skip(what, err)
		} else {
			section(settings, "model_providers")[id], l.ready[id] = provider, len(l.Unready) == before
		}
	}
}

// checkChosenProvider says what becomes of a Codex that is set to a provider which can't work.
func (l codexLayers) checkChosenProvider(settings document, file sourceFile) {
	id, before := text(settings["model_provider"]), len(l.Unready)
	what := fmt.Sprintf("model_provider = %q in %s", id, file.path)
	address, isOwn := ownProviders[id]
	l.checkURL(what, address)
	switch ready, came := l.ready[id]; {
	case id != "" && !came && !isOwn:
		// Codex doesn't start with a provider that it doesn't know.
		delete(settings, "model_provider")
		l.skip(what, errors.New("the sandbox lacks that provider, so Codex sends its work to its default one"))
	case came && !ready, len(l.Unready) > before:
		l.unready(what, "until that provider works, `codex -c model_provider=openai` uses OpenAI instead")
	}
}
