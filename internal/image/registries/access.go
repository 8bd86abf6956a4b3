package registries

import (
	"cmp"
	"slices"
	"strings"
)

// Access is what a sandbox needs to install packages.
type Access struct {
	// Allow holds sorted rules for network.ParseAllow.
	Allow []string
	// Env holds sorted NAME=VALUE pairs that point the sandbox's tools at the host's registries.
	Env []string
	// NPM is the URL of npm's registry, if it is known.
	NPM string
	// scopes are the host's registries for npm scopes.
	scopes []Registry
}

// Combine works out a sandbox's access. An image can name any host as its
// registry, so pass nil for one that an untrusted repository chose.
func Combine(host, image []Registry) Access {
	// The sandbox's apt can't be pointed at the host's sources, which are often vendors' own.
	host = slices.DeleteFunc(slices.Clone(host), func(r Registry) bool { return r.Kind == "apt" })
	var access Access
	for _, registry := range slices.Concat(host, image) {
		access.Allow = append(append(access.Allow, registry.Rule), downloadHosts(registry.Rule)...)
	}
	for _, p := range toolSettings() {
		if value := p.value(host); value != "" && value != p.value(image) {
			for _, name := range p.variables {
				access.Env = append(access.Env, name+"="+value)
			}
		}
	}
	// By themselves these two turn to hosts of their own, and not to npm's registry.
	if access.NPM = cmp.Or(npmToolSetting().value(host), npmToolSetting().value(image)); access.NPM != "" {
		access.Env = append(access.Env, "COREPACK_NPM_REGISTRY="+access.NPM, yarnVariable+"="+access.NPM)
	}
	access.scopes = slices.DeleteFunc(host, func(r Registry) bool { return r.Scope == "" || r.URL == "" })
	slices.Sort(access.Allow)
	slices.Sort(access.Env)
	access.Allow = slices.Compact(access.Allow)
	return access
}

// downloadHosts are the hosts that a public index sends its clients to.
func downloadHosts(host string) []string {
	switch host {
	case "pypi.org":
		return []string{"files.pythonhosted.org"}
	case "index.crates.io":
		return []string{"static.crates.io"}
	case "rubygems.org":
		return []string{"index.rubygems.org"}
	}
	return nil
}

// toolSetting says which variables set a registry.
type toolSetting struct {
	// kinds are tried in order, and the first that has a URL counts.
	kinds     []Kind
	variables []string
	// separator joins several URLs. Without one, the first counts.
	separator string
}

func npmToolSetting() toolSetting {
	return toolSetting{kinds: []Kind{"npm", "pnpm"}, variables: []string{npmVariable}}
}

func toolSettings() []toolSetting {
	return []toolSetting{
		npmToolSetting(),
		{kinds: []Kind{"go"}, variables: []string{"GOPROXY"}, separator: ","},
		{kinds: []Kind{"pip", "uv"}, variables: []string{"PIP_INDEX_URL"}},
		{kinds: []Kind{"pip-extra"}, variables: []string{"PIP_EXTRA_INDEX_URL"}, separator: " "},
		{kinds: []Kind{"uv", "pip"}, variables: []string{uvVariable}},
		{kinds: []Kind{"conda"}, variables: []string{"CONDA_CHANNEL_ALIAS", "MAMBA_CHANNEL_ALIAS"}},
	}
}

func (p toolSetting) value(registries []Registry) string {
	for _, kind := range p.kinds {
		var urls []string
		for _, registry := range registries {
			if registry.Kind == kind && registry.URL != "" {
				urls = append(urls, strings.TrimSuffix(registry.URL, "/"))
			}
		}
		switch {
		case len(urls) == 0:
		case p.separator == "":
			return urls[0]
		case kind == "go":
			// Modules that no proxy has are then fetched from their own hosts, if those are allowed.
			return strings.Join(append(urls, "direct"), p.separator)
		default:
			return strings.Join(urls, p.separator)
		}
	}
	return ""
}
