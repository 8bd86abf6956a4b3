package worktree

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"

	"foundry/credentials"
	"foundry/internal/git"
	"foundry/internal/safefs"
)

// Dependency is a place outside a repository that one of its files has the user's git read.
type Dependency struct {
	// File asks for it, under Key. Both are the repository's text.
	File, Key string
	// Location is a path, or a URL that holds no token.
	Location string
}

// Layout says what a new checkout holds.
type Layout struct {
	Tree   *git.Tree
	Branch string
	// Target is the branch that the work is meant for.
	Target string
	// Sparse, if set, is the one folder to check out, beside the files above it.
	Sparse string
	// LFS says that the sandbox has git-lfs.
	LFS          bool
	NoSubmodules bool
	Transfer     git.Transfer
	// Permit is asked about each dependency that needs the user's trust. One that lacks it is left out.
	Permit Permit
	// Filled, if not nil, is told the source of each submodule.
	Filled func(Source)
}

// Permit says whether a dependency that needs the user's trust has it. A nil one permits none.
type Permit func(Dependency) (bool, error)

// permits lets a dependency pass that lies beside a remote of the top repository, and asks about any other. The top
// repository counts, and not a submodule: trust in one repository is no trust in its owner's others.
func (p Permit) permits(top Source, repository string, dependency Dependency) (bool, error) {
	if sibling := sharesOwner(top, repository); sibling || p == nil {
		return sibling, nil
	}
	return p(dependency)
}

// AskDependencies calls permit for every dependency of tree that needs trust. To find those of submodules, it fetches
// each submodule that is permitted or needs no trust.
func AskDependencies(ctx context.Context, m *Mirror, tree *git.Tree, transfer git.Transfer, permit Permit) error {
	layout := Layout{Tree: tree, Transfer: transfer, Permit: permit}
	used, err := tree.UsesLFS(ctx)
	if err == nil && used {
		_, err = layout.LFSSettings(ctx, m.Source)
	}
	if err != nil {
		return err
	}
	return layout.WithSubmodules(ctx, m, func([]Submodule) error { return nil })
}

// LFSSettings returns what git-lfs may obey of the repository's .lfsconfig. A server that it names would be asked with
// the user's logins, so it is a dependency, as a submodule's URL is.
func (l Layout) LFSSettings(ctx context.Context, source Source) (settings []string, err error) {
	const file = ".lfsconfig"
	parsed, err := readCommittedConfig(ctx, l.Tree, file)
	if err != nil {
		return nil, err
	}
	lfs := parsed.Section("lfs")
	for _, key := range []string{"fetchinclude", "fetchexclude"} {
		if lfs.HasOption(key) {
			settings = append(settings, "lfs."+key+"="+lfs.Option(key))
		}
	}
	server := cmp.Or(lfs.Option("url"), parsed.Section("remote").Subsection("origin").Option("lfsurl"))
	if server == "" {
		return settings, nil
	}
	repository := strings.TrimSuffix(strings.TrimSuffix(server, "/"), "/info/lfs")
	shown := credentials.ReplaceLogins(server, "")
	permitted, err := l.Permit.permits(source, repository, Dependency{File: file, Key: "lfs.url", Location: shown})
	if permitted {
		settings = append(settings, "lfs.url="+server)
	}
	return settings, err
}

// readCommittedConfig reads a file of a commit that is in the format of git's config. A missing one is empty.
func readCommittedConfig(ctx context.Context, tree *git.Tree, name string) (*git.Config, error) {
	data, err := tree.ReadFile(ctx, name)
	// The decoder searches the sections for each line.
	const mostLines = 10 * mostSubmodules
	switch {
	case safefs.IgnoreMissing(err) != nil:
		return nil, err
	case bytes.Count(data, []byte("[")) > mostSubmodules:
		return nil, fmt.Errorf("%s has more sections than the limit of %d", name, mostSubmodules)
	case bytes.Count(data, []byte("\n")) > mostLines:
		return nil, fmt.Errorf("%s has more lines than the limit of %d", name, mostLines)
	}
	return git.DecodeConfig(name, data)
}

// sharesOwner reports whether a repository's URL names a sibling of one of the source's remotes: on the same host, and
// in the same folder there.
func sharesOwner(source Source, location string) bool {
	owner := ownerOf(location)
	same := func(s Source) bool { return ownerOf(s.Origin) == owner }
	return owner != "" && slices.ContainsFunc(source.withRemotes(), same)
}

// ownerOf returns HOST/FOLDER, or "" for a path and for a URL that a server may read in several ways.
func ownerOf(location string) string {
	endpoint, err := transport.NewEndpoint(location)
	if err != nil || endpoint.Protocol == "file" || strings.ContainsAny(location, "%?#\\") {
		return ""
	}
	repoPath := trimRepoPath(endpoint.Path)
	if !plainRepoPath.MatchString(repoPath) {
		return ""
	}
	return path.Dir(foldAddress(hostOf(endpoint) + "/" + repoPath))
}

var plainRepoPath = regexp.MustCompile(`^[.~]?\w[\w.+-]*(/[.~]?\w[\w.+-]*)*$`)
