package worktree

import (
	"maps"
	"slices"
	"strings"
)

const (
	heads      = "refs/heads/"
	tags       = "refs/tags/"
	remoteRefs = "refs/remotes/"
	originRefs = remoteRefs + "origin/"
	localRefs  = remoteRefs + "local/"
	tagRefs    = remoteRefs + "tags/"
)

// Listing is a source's branches and tags at one moment.
type Listing struct {
	// Default is the branch that HEAD is on, if any.
	Default string `json:"default"`
	// OriginDefault is the default branch of a local source's origin, if known.
	OriginDefault string `json:"origin_default,omitempty"`
	// Head is the commit at HEAD, if any.
	Head string `json:"head"`
	// Refs maps full ref names to object ids.
	Refs map[string]string `json:"refs"`
}

// parseListing reads the output of `git ls-remote --symref`.
func parseListing(output string, source Source) Listing {
	listing := Listing{Refs: map[string]string{}}
	for line := range strings.Lines(output) {
		value, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		target, symbolic := strings.CutPrefix(value, "ref: ")
		switch {
		case name == "HEAD" && symbolic:
			listing.Default = strings.TrimPrefix(target, heads)
		case name == "HEAD":
			listing.Head = value
		case name == originRefs+"HEAD" && symbolic && source.Local:
			listing.OriginDefault = strings.TrimPrefix(target, originRefs)
		case symbolic, strings.HasSuffix(name, "^{}"):
		case strings.HasPrefix(name, remoteRefs) && strings.HasSuffix(name, "/HEAD"):
		case slices.ContainsFunc(source.namespaces(), func(prefix string) bool { return strings.HasPrefix(name, prefix) }):
			listing.Refs[name] = value
		}
	}
	return listing
}

func (l Listing) equal(other Listing) bool {
	return l.Default == other.Default && l.OriginDefault == other.OriginDefault && l.Head == other.Head && maps.Equal(l.Refs, other.Refs)
}

// namespaces are the refs that a mirror copies. Stashes are not among them.
func (s Source) namespaces() []string {
	namespaces := []string{heads, tags}
	if s.hasOwnOrigin() {
		namespaces = append(namespaces, originRefs)
	}
	for _, remote := range s.Remotes {
		// One whose refs would mix with others gets them at its first fetch.
		if !slices.Contains([]string{localRefs, tagRefs}, remote.refs()) && !strings.Contains(remote.Name, "/") {
			namespaces = append(namespaces, remote.refs())
		}
	}
	return namespaces
}

func (s Source) hasOwnOrigin() bool { return s.Origin != s.Location }

// trackedAs returns where a clone of the source keeps one of its namespaces.
func (s Source) trackedAs(namespace string) string {
	switch {
	case namespace != heads:
		return namespace
	case s.hasOwnOrigin():
		return localRefs
	}
	return originRefs
}

// cloneRefs returns the listing's refs under the names that a clone gives them.
func (l Listing) cloneRefs(source Source) map[string]string {
	refs := make(map[string]string, len(l.Refs))
	for name, id := range l.Refs {
		if branch, ok := strings.CutPrefix(name, heads); ok {
			name = source.trackedAs(heads) + branch
		}
		refs[name] = id
	}
	return refs
}

// Branch returns the commit of a branch, or "". A local source also has the
// branches that it knows of from its origin or, as in git, from just one other remote.
func (l Listing) Branch(name string) string {
	if id, ok := l.Refs[heads+name]; ok {
		return id
	}
	if id, ok := l.Refs[originRefs+name]; ok {
		return id
	}
	var found []string
	for ref, id := range l.Refs {
		if tracked, ok := strings.CutPrefix(ref, remoteRefs); ok {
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
func (l Listing) Clash(name string) string {
	for _, ref := range slices.Sorted(maps.Keys(l.Refs)) {
		if strings.HasPrefix(ref, tags) {
			continue
		}
		other := strings.TrimPrefix(strings.TrimPrefix(ref, heads), originRefs)
		if strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/") {
			return other
		}
	}
	return ""
}

// objectFormat tells the source's hash function from the length of its ids.
func (l Listing) objectFormat() string {
	for _, id := range l.Refs {
		return formatOf(id)
	}
	return formatOf(l.Head)
}

func formatOf(id string) string {
	if len(id) == 64 {
		return "sha256"
	}
	return "sha1"
}

func isObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}
