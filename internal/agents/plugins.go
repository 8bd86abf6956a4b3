package agents

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"foundry/internal/safefs"
	"foundry/state"
)

const (
	marketplaceFile = ".claude-plugin/marketplace.json"
	pluginID        = `^(\w[\w.-]*)@(\w[\w.-]*)$`
)

// copyPlugin copies a plugin's folder from within the folder top, or none of it. Others wrote it, so no link is
// followed. What the plugin's MCP servers still need is named.
func (r *renderer) copyPlugin(name, top, folder, to string) error {
	source := realPath(filepath.Join(top, folder))
	if !filepath.IsAbs(top) || !state.Within(source, realPath(top)) || !safefs.Exists(source) {
		return errors.New("its files are missing; install it again")
	}
	if err := r.checkPath(source); err != nil {
		return err
	}
	before, size, count := maps.Clone(r.Files), r.size, r.count
	if err := r.copyFolder(source, to, unlinked, plugin); err != nil {
		r.Files, r.size, r.count = before, size, count
		return fmt.Errorf("%w; install it inside", err)
	}
	if safefs.Dir(source).Exists("node_modules") {
		r.unready("the plugin "+name, "its node_modules stay on the host; run npm install in "+r.inGuestHome(to))
	}
	if servers, ok := r.Files[path.Join(to, ".mcp.json")]; ok {
		r.checkServerFile(servers.Content, "the plugin "+name, nil)
	}
	return nil
}

// codexPlugins brings the plugins that are switched on, which Codex runs from its cache. It returns their setting.
func (r *renderer) codexPlugins(own agentFolder, all document) document {
	enabled := document{}
	for _, id := range sortedKeys(all) {
		parts := regexp.MustCompile(pluginID).FindStringSubmatch(id)
		if parts == nil || isOff(object(all[id])) || r.Secrets.InText(id) {
			continue
		}
		folder := path.Join("plugins/cache", parts[2], parts[1])
		if err := r.copyPlugin(id, own.host, folder, path.Join(own.name, folder)); err != nil {
			r.skip("Codex's plugin "+id, err)
		} else {
			enabled[id] = document{"enabled": true}
		}
	}
	return enabled
}

// geminiExtensions brings those that are installed, and not switched off for everything in the home.
func (r *renderer) geminiExtensions(own agentFolder) error {
	dir := filepath.Join(own.host, "extensions")
	entries, err := safefs.Dir(realPath(dir)).ReadDir(".")
	if own.host == "" || err != nil {
		return nil //nolint:nilerr // There are none.
	}
	choices := r.read(dir, "extension-enablement.json").doc
	for _, entry := range entries {
		name := entry.Name()
		if !entry.IsDir() || slices.Contains(texts(object(choices[name])["overrides"]), "!"+r.HostHome+"/*") {
			continue
		}
		to := path.Join(own.name, "extensions", name)
		if !safefs.Dir(dir).Exists(path.Join(name, "gemini-extension.json")) {
			r.skip("Gemini CLI's extension "+name, errors.New("it is a link; install it instead"))
		} else if err := r.copyPlugin(name, dir, name, to); err != nil {
			r.skip("Gemini CLI's extension "+name, err)
		} else if err := r.tolerateMissingIn(path.Join(to, "hooks/hooks.json")); err != nil {
			return err
		} else {
			r.checkServerFile(r.Files[path.Join(to, "gemini-extension.json")].Content, "the extension "+name, nil)
		}
	}
	return nil
}
