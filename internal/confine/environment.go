package confine

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"foundry/credentials"
	"foundry/internal/confine/files"
	"foundry/state"
)

// variables maps names to values.
type variables map[string]string

func parseVariables(environ []string) variables {
	parsed := variables{}
	for _, entry := range environ {
		if name, value, ok := strings.Cut(entry, "="); ok {
			parsed[name] = value
		}
	}
	return parsed
}

func (v variables) list() []string {
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(v)) {
		entries = append(entries, name+"="+v[name])
	}
	return entries
}

// withoutSecrets drops each variable that holds a known secret, that is named or
// shaped like one, or that leads to a socket of the host.
func withoutSecrets(environ []string, known credentials.Secrets) variables {
	kept := parseVariables(environ)
	for name, value := range kept {
		if known.InVariable(name, value) || slices.Contains(socketVariables, name) {
			// Git refuses to start if one of its numbered settings is missing.
			if kept[name] = ""; !strings.HasPrefix(name, "GIT_CONFIG_VALUE_") {
				delete(kept, name)
			}
		}
	}
	return kept
}

var socketVariables = strings.Fields(`SSH_AUTH_SOCK SSH_AGENT_PID GPG_AGENT_INFO DOCKER_HOST DBUS_SESSION_BUS_ADDRESS
	DBUS_SYSTEM_BUS_ADDRESS DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_RUNTIME_DIR TMUX ALL_PROXY all_proxy`)

// useTemp points the temp variables at temp, and with them the caches
// that their tools can't do without and can't write.
func (v variables) useTemp(temp string, layout files.Layout) {
	for _, name := range []string{"TMP", "TEMP"} {
		if _, set := v[name]; set {
			v[name] = temp
		}
	}
	v["TMPDIR"] = temp
	cache := cmp.Or(v["XDG_CACHE_HOME"], filepath.Join(v["HOME"], ".cache"))
	for name, usual := range map[string]string{
		"GOCACHE": filepath.Join(cache, "go-build"), "UV_CACHE_DIR": filepath.Join(cache, "uv"),
		"npm_config_cache": filepath.Join(v["HOME"], ".npm"),
	} {
		if path, err := state.RealPath(cmp.Or(v[name], usual)); err != nil || layout.Access(path) != files.Write {
			v[name] = filepath.Join(temp, strings.ToLower(name))
		}
	}
}
