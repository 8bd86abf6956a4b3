package devcontainer

import (
	"path"
	"regexp"
	"strings"

	"foundry/internal/hostpath"
	"foundry/internal/parse"
	"foundry/internal/project/fileset"
)

// Variables are what a file's ${...} stand for.
type Variables struct {
	// Repository is the repository's name, and ID what tells it from others.
	Repository, ID string
	// Given stands in for the host's environment, which a repository never sees.
	Given map[string]string
	// Included, if not nil, has the user's env files that stand in for the repository's.
	Included fileset.Set
}

var reference = regexp.MustCompile(`\$\{[^{}]*\}`)

// lookup is given a reference's KIND, and its NAME[:DEFAULT].
type lookup func(kind, variable string) (string, bool)

// substitute replaces each ${KIND} and ${KIND:NAME[:DEFAULT]} that find knows, while the budget lasts.
func substitute(text string, budget *parse.Budget, find lookup) string {
	return reference.ReplaceAllStringFunc(text, func(whole string) string {
		kind, rest, _ := strings.Cut(whole[2:len(whole)-1], ":")
		if value, known := find(kind, rest); known && budget.Spend(parse.Size{Bytes: len(value)}) == nil {
			return value
		}
		return whole
	})
}

// valueOf returns the value of NAME[:DEFAULT], and whether it has one.
func valueOf(env map[string]string, variable string) (string, bool) {
	name, fallback, hasDefault := strings.Cut(variable, ":")
	if value, set := env[name]; set {
		return value, true
	}
	return fallback, hasDefault
}

// given returns a variable that the file expects of the host.
func (r *reader) given(name string) (string, bool) {
	value, set := r.variables.Given[name]
	if !set {
		r.unset[name] = true
	}
	return value, set
}

func (r *reader) expand(text string) string {
	return substitute(text, &r.budget, func(kind, variable string) (string, bool) {
		switch kind {
		case "localEnv", "env":
			value, set := valueOf(r.variables.Given, variable)
			if !set {
				r.unset[variable] = true // It has no default, so this is its name.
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
// The result counts only if the budget has no error.
func InContainer(text string, env map[string]string, budget *parse.Budget) string {
	return substitute(text, budget, func(kind, variable string) (string, bool) {
		value, _ := valueOf(env, variable)
		return value, kind == "containerEnv"
	})
}
