// Package files makes, saves, restores and removes a sandbox's workspace, git directory and home. Shared does so in
// folders of the host, and Volume in a back end's volumes. It runs nothing on the host that a sandbox wrote, and knows
// no sandbox's record. It is not an API.
package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"foundry/internal/fileops"
	"foundry/internal/git"
	"foundry/internal/hostpath"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// Files is a sandbox's workspace, git directory and home, wherever they lie.
type Files interface {
	// Create makes the workspace at a commit, as yet empty, so that a container can be made on it.
	Create(ctx context.Context, commit string) error
	// Seed fills what Create made. No command may have run in the sandbox yet.
	Seed(ctx context.Context, seed Seed) error
	Head(ctx context.Context) (Head, error)
	// Save writes an archive, and changes nothing. It fails with safefs.ErrChanged if the
	// archive may mix two states, and may then be tried again.
	Save(ctx context.Context, to io.Writer, options SaveOptions) (snapshot.Manifest, error)
	// Load makes the files from an archive that Save wrote. No container may be running on them.
	Load(ctx context.Context, from io.Reader, manifest snapshot.Manifest, options LoadOptions) error
	// Add writes a seed's Home and Copies into files that are whole. It needs all programs ended.
	Add(ctx context.Context, seed Seed) error
	// SupplyLargeFiles gives the sandbox the Git LFS content of a layout's commit, so that it can check that out with
	// no network. It may be running.
	SupplyLargeFiles(ctx context.Context, layout worktree.Layout) error
	// Folders does the rest, which is the same wherever the files lie.
	Folders() Folders
	// Remove deletes the files. It is safe to repeat, and what is absent is no error.
	Remove(ctx context.Context, options RemoveOptions) error
}

// Seed is what a new sandbox's files begin with.
type Seed struct {
	// Mirror has just fetched the source, and Layout says what to check out of it.
	Mirror *worktree.Mirror
	Layout worktree.Layout
	// Home has the files of the home, by their path in it.
	Home map[string]File
	// Links are symlinks, by their path in the home. Each gives way to whatever else is there.
	Links map[string]string
	// Dirty brings the uncommitted changes of the user's checkout, and Include the ignored files that it matches.
	Dirty   bool
	Include []string
	Copies  []hostpath.CopySpec
}

// File is the content of a file that foundry writes.
type File struct {
	Content []byte
	Mode    fs.FileMode
}

// RemoveOptions say what outlasts a Remove.
type RemoveOptions struct {
	// KeepWorktree leaves the host's worktree and its branch to the user.
	KeepWorktree bool
	// Saved, if set, is what the trash took at SavedAt. What was done on the host since then is kept.
	// With no time, only commits are: the user has emptied the trash meanwhile.
	Saved   *snapshot.Manifest
	SavedAt time.Time
}

// Head is where a sandbox's work stands.
type Head struct {
	// Commit and Branch are empty if the git directory is too damaged to tell.
	Commit, Branch string
	Rebasing       bool
	// Fingerprint changes whenever a ref, the index or a file that git doesn't ignore does.
	Fingerprint string
}

// SaveOptions say what an archive holds beside the workspace and the git directory.
type SaveOptions struct {
	// Base is a commit whose files are left out where they are unchanged. It may be empty.
	Base string
	// Also is saved even where it is ignored build output.
	Also snapshot.Paths
	// Home adds the home, less its caches and the path SkipInHome.
	Home       bool
	SkipInHome string
	// SkipRecord, if set, adds the sandbox's folder on the host, less what it picks.
	SkipRecord func(safefs.Entry) bool

	// Running says that programs may be writing. No mode is then changed to read a
	// file, and Save fails with safefs.ErrNoPermission where that would be needed.
	Running bool
	// Limit is the most bytes of content, unless it is 0.
	Limit int64
	// UnchangedRefs fails the save if a ref moves meanwhile, since that may name an unsaved commit.
	UnchangedRefs bool
	// UnchangedSince, if set, fails it if the user has edited or committed on the host after that time.
	UnchangedSince time.Time
	// LastSynced lets the last commit that the host has stand in for volumes that can't be read.
	LastSynced bool
}

func (o SaveOptions) request(w snapshot.Workspace, home string) fileops.SaveRequest {
	request := fileops.SaveRequest{
		Workspace: w, Also: o.Also, Live: o.Running, Limit: o.Limit, UnchangedRefs: o.UnchangedRefs,
	}
	if o.Home {
		request.Home, request.SkipInHome = home, o.SkipInHome
	}
	return request
}

// LoadOptions say whose files an archive becomes.
type LoadOptions struct {
	// Base and Branch are the sandbox's. With NewBranch it leaves the archive's branch for that one.
	Base, Branch string
	NewBranch    bool
	// RefsOf is the id of a sandbox whose saved commits this one takes over, or empty.
	RefsOf string
	// Transfer serves to fetch the source again, if its mirror has been deleted.
	Transfer git.Transfer
}

// ErrNoMirror is in the error of a Load that lacks the commit which its archive builds on.
var ErrNoMirror = errors.New("the mirror that it needs is gone, and can't be fetched again")
