package registries

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"foundry/internal/parse"
)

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
