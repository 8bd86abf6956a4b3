package worktree

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"foundry/internal/git"
)

// Where a clone keeps the branches of a local source that has an origin, and where work.git keeps a source's tags.
const (
	localRefs = git.Remotes + "local/"
	tagRefs   = git.Remotes + "tags/"
)

// RemoteRefs is a repository's branches and tags at one moment.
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

// ParseRemoteRefs reads the output of `git ls-remote --symref`, and keeps what a mirror of source copies.
func ParseRemoteRefs(output string, source Source) RemoteRefs {
	refs, namespaces := RemoteRefs{IDs: map[string]string{}}, source.namespaces()
	for line := range strings.Lines(output) {
		value, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		target, symbolic := strings.CutPrefix(value, "ref: ")
		switch {
		case name == "HEAD" && symbolic:
			refs.Default = strings.TrimPrefix(target, git.Heads)
		case name == "HEAD":
			refs.Head = value
		case name == git.Origin+"HEAD" && symbolic && source.Local:
			refs.OriginDefault = strings.TrimPrefix(target, git.Origin)
		case !symbolic && !strings.HasSuffix(name, "^{}") && isCopied(name, namespaces):
			refs.IDs[name] = value
		}
	}
	return refs
}

// RefsIn returns those refs of a copy of the source that belong to it. options go to `git for-each-ref`.
func (s Source) RefsIn(ctx context.Context, copied git.Repo, options ...string) (map[string]string, error) {
	refs, err := copied.Refs(ctx, options...)
	namespaces := s.namespaces()
	maps.DeleteFunc(refs, func(name, _ string) bool { return !isCopied(name, namespaces) })
	return refs, err
}

func isCopied(ref string, namespaces []string) bool {
	if strings.HasPrefix(ref, git.Remotes) && strings.HasSuffix(ref, "/HEAD") {
		return false
	}
	return slices.ContainsFunc(namespaces, func(prefix string) bool { return strings.HasPrefix(ref, prefix) })
}

// namespaces are the refs that a mirror copies. Stashes are not among them.
func (s Source) namespaces() []string {
	namespaces := []string{git.Heads, git.Tags}
	if s.HasOrigin() {
		namespaces = append(namespaces, git.Origin)
	}
	for _, remote := range s.Remotes {
		// A remote whose refs would mix with others gets them at its first fetch.
		refs := git.Remotes + remote.Name + "/"
		if refs != localRefs && refs != tagRefs && !strings.Contains(remote.Name, "/") {
			namespaces = append(namespaces, refs)
		}
	}
	return namespaces
}

// trackedAs returns where a clone of the source keeps one of its namespaces.
func (s Source) trackedAs(namespace string) string {
	switch {
	case namespace != git.Heads:
		return namespace
	case s.HasOrigin():
		return localRefs
	}
	return git.Origin
}

func (r RemoteRefs) empty() bool { return len(r.IDs) == 0 && r.Head == "" }

func (r RemoteRefs) equal(other RemoteRefs) bool {
	return r.Default == other.Default && r.OriginDefault == other.OriginDefault && r.Head == other.Head &&
		maps.Equal(r.IDs, other.IDs)
}

// InClone returns the refs under the names that a clone of source gives them.
func (r RemoteRefs) InClone(source Source) map[string]string {
	refs := make(map[string]string, len(r.IDs))
	for name, id := range r.IDs {
		if branch, ok := strings.CutPrefix(name, git.Heads); ok {
			name = source.trackedAs(git.Heads) + branch
		}
		refs[name] = id
	}
	return refs
}

// Branch returns the commit of a branch, or "". A local source also has the branches that it knows of from its origin
// or, as in git, from just one other remote.
func (r RemoteRefs) Branch(name string) string {
	if id := cmp.Or(r.IDs[git.Heads+name], r.IDs[git.Origin+name]); id != "" {
		return id
	}
	var found []string
	for ref, id := range r.IDs {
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
func (r RemoteRefs) Clash(name string) string {
	for _, ref := range slices.Sorted(maps.Keys(r.IDs)) {
		other := strings.TrimPrefix(strings.TrimPrefix(ref, git.Heads), git.Origin)
		nested := strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/")
		if nested && !strings.HasPrefix(ref, git.Tags) {
			return other
		}
	}
	return ""
}

// ObjectFormat tells the repository's hash function from the length of its ids.
func (r RemoteRefs) ObjectFormat() string {
	for _, id := range r.IDs {
		return git.FormatOf(id)
	}
	return git.FormatOf(r.Head)
}
