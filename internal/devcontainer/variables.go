package devcontainer

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"foundry/internal/hostpath"
)

// Variables are what a file's ${...} stand for.
type Variables struct {
	// Repository is the repository's name, and ID what tells it from others.
	Repository, ID string
	// Given stands in for the host's environment, which a repository never sees.
	Given map[string]string
}

// substitute replaces each ${KIND} and ${KIND:NAME[:DEFAULT]} that lookup knows.
func substitute(text string, lookup func(kind, name string, fallback *string) (string, bool)) string {
	if !strings.Contains(text, "${") {
		return text
	}
	return regexp.MustCompile(`\$\{[^{}]*\}`).ReplaceAllStringFunc(text, func(whole string) string {
		kind, rest, _ := strings.Cut(whole[2:len(whole)-1], ":")
		var fallback *string
		name, value, hasDefault := strings.Cut(rest, ":")
		if hasDefault {
			fallback = &value
		}
		if value, known := lookup(kind, name, fallback); known {
			return value
		}
		return whole
	})
}

func valueOf(env map[string]string, name string, fallback *string) (string, bool) {
	if value, set := env[name]; set || fallback == nil {
		return value, set
	}
	return *fallback, true
}

func (r *reader) expand(text string) string {
	return substitute(text, func(kind, name string, fallback *string) (string, bool) {
		switch kind {
		case "localEnv", "env":
			value, set := valueOf(r.variables.Given, name, fallback)
			if !set && !slices.Contains(r.Unset, name) {
				r.Unset = append(r.Unset, name)
			}
			return value, true
		case "localWorkspaceFolder", "containerWorkspaceFolder":
			return hostpath.Workspace, true
		case "localWorkspaceFolderBasename":
			return r.variables.Repository, true
		case "containerWorkspaceFolderBasename":
			return path.Base(hostpath.Workspace), true
		case "devcontainerId":
			return r.variables.ID, true
		}
		return "", false
	})
}

// InContainer replaces each ${containerEnv:NAME}, which Load leaves until the image is known.
func InContainer(text string, env map[string]string) string {
	return substitute(text, func(kind, name string, fallback *string) (string, bool) {
		value, _ := valueOf(env, name, fallback)
		return value, kind == "containerEnv"
	})
}
