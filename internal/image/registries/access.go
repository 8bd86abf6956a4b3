package registries

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"foundry/internal/parse"
	"foundry/internal/progress"
	"foundry/network"
)

// Access is what a sandbox needs to install packages.
type Access struct {
	// Allow holds sorted rules for network.ParseAllow.
	Allow []string
	// Env has the variables that point the sandbox's tools at the host's registries.
	Env map[string]string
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
	access := Access{Env: map[string]string{}}
	for _, registry := range slices.Concat(host, image) {
		access.Allow = append(append(access.Allow, registry.Rule), downloadHosts[registry.Rule]...)
	}
	for _, setting := range toolSettings {
		if value := setting.value(host); value != "" && value != setting.value(image) {
			for _, name := range setting.variables {
				access.Env[name] = value
			}
		}
	}
	// By themselves these two turn to hosts of their own, and not to npm's registry.
	if access.NPM = cmp.Or(npmRegistry.value(host), npmRegistry.value(image)); access.NPM != "" {
		access.Env["COREPACK_NPM_REGISTRY"], access.Env[yarnVariable] = access.NPM, access.NPM
	}
	access.scopes = slices.DeleteFunc(host, func(r Registry) bool { return r.Scope == "" || r.URL == "" })
	slices.Sort(access.Allow)
	access.Allow = slices.Compact(access.Allow)
	return access
}

// Rules returns Allow as rules. It warns of one that can't be read, and leaves it out.
func (a Access) Rules(report progress.Reporter) (rules []network.Rule) {
	for _, text := range a.Allow {
		if rule, err := network.ParseAllow(text); err != nil {
			report.Warn("a package registry is left out: %v", err)
		} else {
			rules = append(rules, rule)
		}
	}
	return rules
}

// PyPI is the host of Python's public index.
const PyPI = "pypi.org"

// downloadHosts are those that a public index sends its clients to.
var downloadHosts = map[string][]string{
	PyPI:              {"files.pythonhosted.org"},
	"index.crates.io": {"static.crates.io"},
	"rubygems.org":    {"index.rubygems.org"},
}

// toolSetting says which variables set a registry.
type toolSetting struct {
	// kinds are tried in order, and the first that has a URL counts.
	kinds     []Kind
	variables []string
	// separator joins several URLs. Without one, the first counts.
	separator string
}

var npmRegistry = toolSetting{kinds: []Kind{"npm", "pnpm"}, variables: []string{npmVariable}}

var toolSettings = []toolSetting{
	npmRegistry,
	{kinds: []Kind{"go"}, variables: []string{"GOPROXY"}, separator: ","},
	{kinds: []Kind{"pip", "uv"}, variables: []string{"PIP_INDEX_URL"}},
	{kinds: []Kind{"pip-extra"}, variables: []string{"PIP_EXTRA_INDEX_URL"}, separator: " "},
	{kinds: []Kind{"uv", "pip"}, variables: []string{uvVariable}},
	{kinds: []Kind{"conda"}, variables: []string{"CONDA_CHANNEL_ALIAS", "MAMBA_CHANNEL_ALIAS"}},
}

func (s toolSetting) value(registries []Registry) string {
	for _, kind := range s.kinds {
		var urls []string
		for _, registry := range registries {
			if registry.Kind == kind && registry.URL != "" {
				urls = append(urls, strings.TrimSuffix(registry.URL, "/"))
			}
		}
		switch {
		case len(urls) == 0:
		case s.separator == "":
			return urls[0]
		case kind == "go":
			// Modules that no proxy has are then fetched from their own hosts, if those are allowed.
			return strings.Join(append(urls, "direct"), s.separator)
		default:
			return strings.Join(urls, s.separator)
		}
	}
	return ""
}

// These variables would override a project's own settings. On the host, the user's config files don't.
const (
	npmVariable  = "npm_config_registry"
	yarnVariable = "YARN_NPM_REGISTRY_SERVER"
	uvVariable   = "UV_DEFAULT_INDEX"
)

// MoveToFiles takes npm's and uv's registries out of Env, and returns the files of a home that set them instead.
func (a *Access) MoveToFiles(getenv func(string) string) (map[string][]byte, error) {
	files := map[string][]byte{}
	if url := a.take(npmVariable, getenv); url != "" {
		files[".npmrc"] = npmSetting("registry", url)
	}
	for _, registry := range a.scopes {
		files[".npmrc"] = append(files[".npmrc"], npmSetting(registry.Scope+":registry", registry.URL)...)
	}
	if url := a.take(uvVariable, getenv); url != "" {
		type index struct {
			URL     string `toml:"url"`
			Default bool   `toml:"default"`
		}
		settings, err := toml.Marshal(map[string][]index{"index": {{url, true}}})
		if err != nil {
			return nil, fmt.Errorf("write uv's settings: %w", err)
		}
		files[".config/uv/uv.toml"] = settings
	}
	return files, nil
}

// npmSetting quotes the URL, in which a ";" would start a comment.
func npmSetting(key, url string) []byte {
	return fmt.Appendf(nil, "%s=%q\n", key, strings.TrimSuffix(url, "/")+"/")
}

// YieldToProject takes out of Env each variable that would beat a registry which the project sets in one of dirs.
func (a *Access) YieldToProject(getenv func(string) string, dirs []string, read func(path string) ([]byte, error)) {
	const uvSetting = `(?m)^\s*(index-url\s*=|default\s*=\s*true)`
	for _, own := range []struct{ variable, file, setting string }{
		{npmVariable, ".npmrc", `(?m)^\s*registry\s*=`},
		{yarnVariable, ".yarnrc.yml", `(?m)^"?npmRegistryServer"?\s*:`},
		{uvVariable, "uv.toml", uvSetting},
		{uvVariable, "pyproject.toml", `(?s)\[tool\.uv.*` + uvSetting},
	} {
		setsIt := func(dir string) bool {
			text, err := read(path.Join(dir, own.file))
			lines := strings.ReplaceAll(string(parse.Decode(text)), "\r", "\n")
			// Reporting a file that can't be read is left to its own tool.
			return err == nil && regexp.MustCompile(own.setting).MatchString(lines)
		}
		if a.Env[own.variable] != "" && slices.ContainsFunc(dirs, setsIt) {
			a.take(own.variable, getenv)
		}
	}
}

// take removes a variable from Env and returns its value, unless the host has that variable, which wins there too.
func (a *Access) take(variable string, getenv func(string) string) string {
	if getenv(variable) != "" || getenv(strings.ToUpper(variable)) != "" {
		return ""
	}
	defer delete(a.Env, variable)
	return a.Env[variable]
}
