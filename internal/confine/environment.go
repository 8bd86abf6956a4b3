package confine

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"foundry/credentials"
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

// useTemp points the temp variables at temp.
func (v variables) useTemp(temp string) {
	for _, name := range []string{"TMP", "TEMP"} {
		if _, set := v[name]; set {
			v[name] = temp
		}
	}
	// Claude Code ignores TMPDIR on macOS.
	v["TMPDIR"], v["CLAUDE_CODE_TMPDIR"] = temp, temp
}

// dropped lists the variables of environ that v lacks. It leaves out the host's sockets, which every desktop has.
func (v variables) dropped(environ []string) (names []string) {
	for name, value := range parseVariables(environ) {
		if value != "" && v[name] == "" && !slices.Contains(socketVariables, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// environment completes the command's. Only the command gets the config's
// variables, and nothing outside the confinement, since setting them needs no trust.
func (l launch) environment(g *runGateway, proxy, temp string) []string {
	maps.Copy(g.env, l.Config.Env)
	g.env.useTemp(temp)
	g.env["GIT_TRACE2"] = cmp.Or(g.env["GIT_TRACE2"], l.gitTrace)
	links := &linker{layout: l.layout}
	g.env.useAgentHome(l.store, l.Args, links)
	g.env.useCaches(l.store, l.Dir, links)
	if links.err != nil {
		l.report.Warn("some of what you have installed is missing from %s: %v", l.store.Cache, links.err)
	}
	g.setProxyVariables(l.bundle, proxy)
	maps.Copy(g.env, l.options.Variables)
	dropped := slices.DeleteFunc(g.dropped, func(name string) bool { return g.env[name] != "" })
	if len(dropped) > 0 {
		l.report.Note("dropped %s, which may be secret; --env NAME passes one on", strings.Join(dropped, ", "))
	}
	return g.env.list()
}
