package worktree

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/git"
)

// NamedRemote is a remote of the user's checkout, other than its origin.
type NamedRemote struct {
	Name string `json:"name"`
	// URL is a URL that holds no token, or an absolute path.
	URL string `json:"url"`
	// Push says that a sandbox may push there, under the push policy.
	Push bool `json:"push,omitempty"`
}

// namedRemotes reads the remotes from a checkout's settings. Pushes go to the one that
// the user's own go to by default and, where there is no origin, to any of them.
func namedRemotes(source Source, settings map[string]string) (remotes []NamedRemote) {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		name, isURL := strings.CutSuffix(strings.TrimPrefix(key, "remote."), ".url")
		url := cleanOrigin(source.Location, settings[key])
		if !isURL || name == "origin" || url == source.Location || git.CheckBranch(name) != nil {
			continue
		}
		// In a spelling that foundry doesn't know, it can't tell a secret from the rest.
		if _, unknown := parseURL(url); unknown == nil || filepath.IsAbs(url) {
			push := !source.HasOwnOrigin() || settings["remote.pushdefault"] == name
			remotes = append(remotes, NamedRemote{Name: name, URL: url, Push: push})
		}
	}
	return remotes
}

// refs is where a clone tracks the remote's branches.
func (r NamedRemote) refs() string { return git.Remotes + r.Name + "/" }

// withRemotes returns the source itself, and a source for each named remote that has it as its Origin.
func (s Source) withRemotes() []Source {
	sources := []Source{s}
	for _, remote := range s.Remotes {
		sources = append(sources, s.Through(remote))
	}
	return sources
}

func (s Source) Through(remote NamedRemote) Source {
	s.Origin, s.Remotes, s.Remote = remote.URL, nil, remote
	return s
}

func (s Source) RemoteName() string { return cmp.Or(s.Remote.Name, "origin") }

// IsOwnOrigin reports whether a sandbox's origin is the user's checkout itself.
func (s Source) IsOwnOrigin() bool { return s.Local && !s.HasOwnOrigin() }
