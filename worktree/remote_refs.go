package worktree

import (
	"maps"
	"slices"
	"strings"

	"foundry/internal/git"
)

// RemoteRefs is a source's branches and tags at one moment.
type RemoteRefs struct {
	// Default is the branch that HEAD is on, if any.
	Default string `json:"default"`
	// OriginDefault is the default branch of a local source's origin, if known.
	OriginDefault string `json:"origin_default,omitempty"`
	// Head is the commit at HEAD, if any.
	Head string `json:"head"`
	// IDs maps full ref names to object ids.
	IDs map[string]string `json:"refs"`
}

// ParseListing reads the output of `git ls-remote --symref`.
func ParseListing(output string, source Source) RemoteRefs {
	listing := RemoteRefs{IDs: map[string]string{}}
	for line := range strings.Lines(output) {
		value, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		target, symbolic := strings.CutPrefix(value, "ref: ")
		switch {
		case name == "HEAD" && symbolic:
			listing.Default = strings.TrimPrefix(target, git.Heads)
		case name == "HEAD":
			listing.Head = value
		case name == git.OriginRefs+"HEAD" && symbolic && source.Local:
			listing.OriginDefault = strings.TrimPrefix(target, git.OriginRefs)
		case symbolic, strings.HasSuffix(name, "^{}"):
		case strings.HasPrefix(name, git.Remotes) && strings.HasSuffix(name, "/HEAD"):
		case slices.ContainsFunc(source.namespaces(), func(prefix string) bool { return strings.HasPrefix(name, prefix) }):
			listing.IDs[name] = value
		}
	}
	return listing
}

func (l RemoteRefs) equal(other RemoteRefs) bool {
	return l.Default == other.Default && l.OriginDefault == other.OriginDefault && l.Head == other.Head && maps.Equal(l.IDs, other.IDs)
}

// namespaces are the refs that a mirror copies. Stashes are not among them.
func (s Source) namespaces() []string {
	namespaces := []string{git.Heads, git.Tags}
	if s.HasOwnOrigin() {
		namespaces = append(namespaces, git.OriginRefs)
	}
	for _, remote := range s.Remotes {
		// One whose refs would mix with others gets them at its first fetch.
		if !slices.Contains([]string{git.LocalRefs, git.TagRefs}, remote.refs()) && !strings.Contains(remote.Name, "/") {
			namespaces = append(namespaces, remote.refs())
		}
	}
	return namespaces
}

func (s Source) HasOwnOrigin() bool { return s.Origin != s.Location }

// trackedAs returns where a clone of the source keeps one of its namespaces.
func (s Source) trackedAs(namespace string) string {
	switch {
	case namespace != git.Heads:
		return namespace
	case s.HasOwnOrigin():
		return git.LocalRefs
	}
	return git.OriginRefs
}

// CloneRefs returns the listing's refs under the names that a clone gives them.
func (l RemoteRefs) CloneRefs(source Source) map[string]string {
	refs := make(map[string]string, len(l.IDs))
	for name, id := range l.IDs {
		if branch, ok := strings.CutPrefix(name, git.Heads); ok {
			name = source.trackedAs(git.Heads) + branch
		}
		refs[name] = id
	}
	return refs
}

// Branch returns the commit of a branch, or "". A local source also has the
// branches that it knows of from its origin or, as in git, from just one other remote.
func (l RemoteRefs) Branch(name string) string {
	if id, ok := l.IDs[git.Heads+name]; ok {
		return id
	}
	if id, ok := l.IDs[git.OriginRefs+name]; ok {
		return id
	}
	var found []string
	for ref, id := range l.IDs {
		if tracked, ok := strings.CutPrefix(ref, git.Remotes); ok {
			if _, branch, _ := strings.Cut(tracked, "/"); branch == name {
				found = append(found, id)
			}
		}
	}
	if len(found) != 1 {
		return ""
	}
	return found[0]
}

// Clash returns a branch that can't exist beside name, as "a" can't beside "a/b".
func (l RemoteRefs) Clash(name string) string {
	for _, ref := range slices.Sorted(maps.Keys(l.IDs)) {
		if strings.HasPrefix(ref, git.Tags) {
			continue
		}
		other := strings.TrimPrefix(strings.TrimPrefix(ref, git.Heads), git.OriginRefs)
		if strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/") {
			return other
		}
	}
	return ""
}

// objectFormat tells the source's hash function from the length of its ids.
func (l RemoteRefs) objectFormat() string {
	for _, id := range l.IDs {
		return git.FormatOf(id)
	}
	return git.FormatOf(l.Head)
}
