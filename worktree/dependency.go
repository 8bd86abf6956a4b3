package worktree

import (
	"context"
	"path"
	"regexp"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"

	"foundry/internal/git"
)

// Dependency is a place outside a repository that one of its files has the user's git read.
type Dependency struct {
	// File asks for it, under Key. Both are the repository's text.
	File, Key string
	// Location is a path, or a URL that holds no token.
	Location string
}

// Permit says whether a dependency that needs the user's trust has it. A nil one permits none.
type Permit func(Dependency) (bool, error)

func (p Permit) allows(dependency Dependency) (bool, error) {
	if p == nil {
		return false, nil
	}
	return p(dependency)
}

// AskDependencies calls permit for every dependency of tree that needs trust. To find
// those of submodules, it fetches each submodule that is permitted or needs no trust.
func AskDependencies(ctx context.Context, m *Mirror, tree *git.Tree, transfer git.Transfer, permit Permit) error {
	layout := Layout{Tree: tree, Transfer: transfer, Permit: permit}
	if used, err := git.UsesLFS(ctx, tree); err != nil {
		return err
	} else if used {
		if _, err := m.LfsSettings(ctx, layout); err != nil {
			return err
		}
	}
	return m.WithSubmodules(ctx, layout, func([]Submodule) error { return nil })
}

// SharesOwner reports whether a repository's URL names a sibling of one of the
// source's remotes: on the same host, and in the same folder there.
func (s Source) SharesOwner(location string) bool {
	owner := ownerOf(location)
	for _, remote := range s.withRemotes() {
		if owner != "" && ownerOf(remote.Origin) == owner {
			return true
		}
	}
	return false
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

// Layout says what a new checkout holds.
type Layout struct {
	Tree   *git.Tree
	Branch string
	// Sparse, if set, is the one folder to check out, beside the files above it.
	Sparse string
	// LFS says that the sandbox has git-lfs.
	LFS          bool
	NoSubmodules bool
	Transfer     git.Transfer
	// Permit is asked about each dependency that needs trust. One that lacks it is left out.
	Permit Permit
	// Filled, if not nil, is told the source of each submodule.
	Filled func(Source)
}

// inCone reports whether a sparse checkout of dir has the entry name.
func inCone(name, dir string) bool {
	parent := path.Dir(name)
	return dir == "" || parent == "." || strings.HasPrefix(name, dir+"/") || strings.HasPrefix(dir+"/", parent+"/")
}
