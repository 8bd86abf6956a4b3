package worktree

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

// AllowedRepos are the repositories that a sandbox's git may use. An address is a
// repository as the sandbox names it: HOST[:PORT]/PATH, without ".git".
type AllowedRepos struct {
	Origin Source
	// Submodules and Read, which holds patterns of addresses, are for fetching only.
	Submodules []Source
	Read       []string
}

func (s Source) address() string {
	guest, err := url.Parse(s.GuestURL())
	if err != nil {
		return ""
	}
	return guest.Host + "/" + trimRepoPath(guest.Path)
}

// foldAddress gives the spellings that name one repository one form.
func foldAddress(address string) string {
	host, repoPath, _ := strings.Cut(address, "/")
	if host = strings.TrimSuffix(strings.ToLower(host), ":443"); host == "github.com" {
		repoPath = strings.ToLower(repoPath)
	}
	return host + "/" + strings.TrimSuffix(strings.TrimRight(repoPath, "/"), ".git")
}

func (r AllowedRepos) sources() []Source { return append(r.Origin.withRemotes(), r.Submodules...) }

// Hosts lists each HOST[:PORT] that has an allowed repository.
func (r AllowedRepos) Hosts() []string {
	addresses := slices.Clone(r.Read)
	for _, source := range r.sources() {
		addresses = append(addresses, source.address())
	}
	for i, address := range addresses {
		addresses[i], _, _ = strings.Cut(foldAddress(address), "/")
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// PushTarget returns the source whose Origin is the repository at address, if that takes pushes.
func (r AllowedRepos) PushTarget(address string) (Source, bool) {
	for i, source := range r.Origin.withRemotes() {
		if (i == 0 || source.remote.Push) && foldAddress(source.address()) == foldAddress(address) {
			return source, true
		}
	}
	return Source{}, false
}

// Find returns the source whose Origin is the repository at address.
func (r AllowedRepos) Find(address string) (Source, bool) {
	folded := foldAddress(address)
	for _, source := range r.sources() {
		if foldAddress(source.address()) == folded {
			return source, true
		}
	}
	host, _, _ := strings.Cut(folded, "/")
	_, repoPath, _ := strings.Cut(address, "/")
	// The sandbox chose the path, which goes to ssh or into a URL.
	plain := regexp.MustCompile(`^\.?\w[\w.+-]*(/\.?\w[\w.+-]*)*$`).MatchString(repoPath)
	matches := func(pattern string) bool { return doublestar.MatchUnvalidated(foldAddress(pattern), folded) }
	if !plain || strings.Contains(repoPath, ".git/") || !slices.ContainsFunc(r.Read, matches) {
		return Source{}, false
	}
	found := Source{Name: path.Base(folded), Origin: "https://" + host + "/" + repoPath}
	// On the origin's host, the origin's protocol and login are the ones known to work.
	if server := r.Origin.server(host); server != "" {
		found.Origin, found.Location, found.Local = server+repoPath, r.Origin.Location, r.Origin.Local
	}
	return found, true
}

// server returns the origin's URL up to the repository's path, if that origin is on host.
func (s Source) server(host string) string {
	endpoint, err := transport.NewEndpoint(s.Origin)
	if err != nil || endpoint.Protocol == "file" || !strings.HasPrefix(s.address(), host+"/") {
		return ""
	}
	return s.Origin[:max(0, strings.LastIndex(s.Origin, trimRepoPath(endpoint.Path)))]
}

// Rewrites maps https prefixes to the other spellings that git in a sandbox should read as them.
func (r AllowedRepos) Rewrites() map[string][]string {
	rewrites := map[string][]string{}
	add := func(address string, source Source) {
		host, repoPath, _ := strings.Cut(address, "/")
		name, _, _ := strings.Cut(host, ":")
		https := "https://" + host + "/" + repoPath
		ssh := "ssh://git@" + name
		for _, server := range []string{"git@" + name + ":", ssh + "/", ssh + ":22/", source.server(host)} {
			other := server + repoPath
			if server != "" && host != pathHost && other != https && !slices.Contains(rewrites[https], other) {
				rewrites[https] = append(rewrites[https], other)
			}
		}
	}
	for _, source := range r.sources() {
		add(source.address(), source)
	}
	for _, pattern := range r.Read {
		if wild := strings.IndexAny(pattern, `*?[{\`); wild >= 0 {
			pattern = pattern[:wild]
		}
		add(strings.TrimSuffix(pattern, ".git"), r.Origin)
	}
	return rewrites
}
