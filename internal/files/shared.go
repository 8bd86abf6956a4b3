package files

import (
	"bufio"
	"context"
	"errors"
	"io"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/progress"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// SectionRecords is the section of an archive with the sandbox's folder on the host: its audit log and checkpoints.
const SectionRecords = "records"

// Shared is Files in folders of the host, which the back end mounts.
type Shared struct {
	Checkout worktree.Checkout
	// Home is the sandbox's home, and Records its folder that only the host writes.
	Home, Records string
	Report        progress.Reporter
}

// Head implements Files.
func (s Shared) Head(ctx context.Context) (Head, error) { return s.Folders().head(ctx) }

// Folders implements Files.
func (s Shared) Folders() Folders { return Folders{checkout: s.Checkout, home: s.Home} }

// workspace describes a checkout to package snapshot. The base's files need no saving, and may be none. If the host's
// branch is at a commit, what is tracked there counts as work too.
func workspace(ctx context.Context, c worktree.Checkout, base, hostCommit string) (snapshot.Workspace, error) {
	var w snapshot.Workspace
	w.Files, w.GitDir = worktree.Folders(c)
	if hostCommit != "" && !c.InVolumes() {
		w.Track = func(tracked *snapshot.Tracked) error {
			if err := tracked.AddIndex(c.HostGitDir(), "index", ""); err != nil || hostCommit == base {
				return err
			}
			return trackCommit(ctx, c.Mirror.Work(), hostCommit, tracked)
		}
	}
	tree, err := baseTree(ctx, c, base)
	if err != nil {
		return w, err
	}
	w.Base = blobsOf(tree)
	return w, nil
}

func blobsOf(tree *git.Tree) map[string]snapshot.Blob {
	blobs := map[string]snapshot.Blob{}
	for name, entry := range tree.Entries {
		blobs[name] = snapshot.Blob{ID: entry.ID, Mode: entry.FileMode()}
	}
	return blobs
}

func baseTree(ctx context.Context, c worktree.Checkout, base string) (*git.Tree, error) {
	if base == "" {
		return &git.Tree{}, nil
	}
	return c.Mirror.Tree(ctx, base)
}

// trackCommit lists folders too, or countless empty ones would never reach the limit.
func trackCommit(ctx context.Context, g git.Repo, commit string, tracked *snapshot.Tracked) error {
	return g.Read(ctx, nil, func(r io.Reader) error {
		for names := bufio.NewReaderSize(r, 64<<10); ; {
			name, err := names.ReadSlice(0)
			if err == nil {
				err = tracked.Add(string(name[:len(name)-1]))
			}
			if err != nil {
				return fault.OnlyIf(!errors.Is(err, io.EOF), err)
			}
		}
	}, "ls-tree", "-r", "-t", "-z", "--name-only", "--full-tree", commit)
}
