package agents

import (
	"cmp"
	"errors"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"foundry/internal/safefs"
	"foundry/state"
)

// pluginStore is Claude Code's record of plugins and marketplaces, on the host and for the sandbox.
type pluginStore struct {
	*renderer
	known, keptMarketplaces document
}

// claudePlugins brings the plugins that are switched on for the user or for the checkout, each with the list of its
// marketplace. It returns the setting enabledPlugins.
func (r *renderer) claudePlugins(own agentFolder, forUser, forCheckout document) (enabled document, err error) {
	if own.host == "" {
		return nil, nil
	}
	dir := cmp.Or(r.Getenv("CLAUDE_CODE_PLUGIN_CACHE_DIR"), filepath.Join(own.host, "plugins"))
	installed := object(r.read(dir, "installed_plugins.json", "plugins").doc["plugins"])
	if len(installed) == 0 {
		return nil, nil
	}
	store := pluginStore{r, r.read(dir, "known_marketplaces.json").doc, document{}}
	enabled, kept := document{}, document{}
	for _, id := range sortedKeys(installed) {
		installs := documents(installed[id])
		at := slices.IndexFunc(installs, func(install document) bool {
			here := r.Checkout != "" && install["projectPath"] == r.Checkout
			on := forUser[id] == true || forCheckout[id] == true
			return forCheckout[id] != false && (here || install["scope"] == "user" && on)
		})
		if at < 0 || r.Secrets.InText(id) {
			continue
		}
		install, err := store.bring(id, installs[at])
		if err != nil {
			r.skip("the plugin "+id, err)
			continue
		}
		enabled[id], kept[id] = true, []any{install}
	}
	if len(kept) == 0 {
		return nil, nil
	}
	return enabled, errors.Join(
		r.write(".claude/plugins/installed_plugins.json", document{"version": 2, "plugins": kept}),
		r.write(".claude/plugins/known_marketplaces.json", store.keptMarketplaces))
}

// bring copies a plugin, and returns its entry in the list of installed ones.
func (s pluginStore) bring(id string, install document) (document, error) {
	parts := regexp.MustCompile(pluginID).FindStringSubmatch(id)
	if parts == nil || text(object(s.known[parts[2]])["installLocation"]) == "" {
		return nil, errors.New("its marketplace is not known; install it again")
	}
	name, marketplace, known := parts[1], parts[2], object(s.known[parts[2]])
	top, isLocal := text(known["installLocation"]), object(known["source"])["source"] == "directory"
	home := path.Join(".claude/plugins/marketplaces", marketplace)
	// Claude Code wants a plugin that is part of its marketplace to be there, and uses that copy if it is the only one.
	folder, list := s.folderInMarketplace(top, name)
	to := path.Join(home, folder)
	if folder == "" {
		to = path.Join(".claude/plugins/cache", marketplace, name, filepath.Base(text(install["installPath"])))
	}
	location, installPath := s.inGuestHome(home), s.inGuestHome(to)
	var err error
	switch guest, found := s.alreadyInside(top); {
	case found && folder != "":
		location, installPath = guest, path.Join(guest, folder)
	case list == "":
		err = errors.New("its marketplace has no list of plugins; install it again")
	case isLocal && folder != "":
		err = cmp.Or(s.copyPlugin(id, top, folder, to), s.copyList(list, home))
	default:
		err = cmp.Or(s.copyPlugin(id, text(install["installPath"]), ".", to), s.copyList(list, home))
	}
	if err != nil {
		return nil, err
	}
	// A URL may hold a login, and is not worth one: the copy then stands alone.
	source := object(known["source"])
	if kind := source["source"]; kind != "github" && (kind != "git" || s.Secrets.InCommandLine(text(source["url"])) ||
		regexp.MustCompile(`^https?://[^/]*@`).MatchString(text(source["url"]))) {
		source = document{"source": "directory", "path": location}
	} else {
		source = withKeys(document{}, source, "source", "repo", "url", "ref")
	}
	entry := document{"source": source, "installLocation": location, "autoUpdate": false}
	s.keptMarketplaces[marketplace] = withKeys(entry, known, "lastUpdated")
	entry = document{"scope": "user", "installPath": installPath}
	return withKeys(entry, install, "version", "installedAt", "lastUpdated", "gitCommitSha"), nil
}

func (s pluginStore) copyList(list, home string) error {
	info, err := safefs.Lstat(list)
	if err != nil {
		return err
	}
	return s.copyFile(list, path.Join(home, marketplaceFile), info, plugin)
}

// folderInMarketplace returns where a marketplace holds a plugin, or "" if that comes from elsewhere, and the file
// that says so.
func (s pluginStore) folderInMarketplace(top, name string) (folder, list string) {
	list = realPath(filepath.Join(top, marketplaceFile))
	if info, err := safefs.Lstat(realPath(top)); err == nil && !info.IsDir() {
		list = realPath(top) // That of a URL is one file.
	}
	if !state.Within(list, realPath(top)) || !safefs.Exists(list) {
		return "", ""
	}
	doc := s.read(filepath.Dir(list), filepath.Base(list), "plugins", "metadata").doc
	for _, entry := range documents(doc["plugins"]) {
		if source := text(entry["source"]); entry["name"] == name && source != "" {
			if !strings.HasPrefix(source, ".") {
				source = path.Join(text(object(doc["metadata"])["pluginRoot"]), source)
			}
			if filepath.IsLocal(source) {
				return path.Clean(source), list
			}
		}
	}
	return "", list
}
