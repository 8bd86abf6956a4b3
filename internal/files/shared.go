package files

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/progress"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// The sections of an archive beside those of package snapshot.
const (
	sectionHome = "home"
	// SectionRecords holds the sandbox's folder on the host, with its audit log and checkpoints.
	SectionRecords = "records"
)

// Shared is Files in folders of the host, which the back end mounts.
type Shared struct {
	Checkout worktree.Checkout
	// Home is the sandbox's home, and Records its folder that only the host writes.
	Home, Records string
	Report        progress.Reporter
}

// Head implements Files.
func (s Shared) Head(ctx context.Context) (head Head, err error) {
	if status, unknown := s.Checkout.SyncStatus(); unknown == nil {
		head.Commit, head.Branch = status.Sandbox, status.Branch
	}
	head.Rebasing = s.Checkout.Rebasing()
	refs, err := s.refsFingerprint(ctx)
	if err != nil {
		return head, err
	}
	w, err := workspace(ctx, s.Checkout, "", "")
	if err == nil {
		head.Fingerprint, err = w.Fingerprint(ctx, refs)
	}
	return head, err
}

// refsFingerprint changes when the sandbox's HEAD, index, refs or packs do, or the host's branch.
func (s Shared) refsFingerprint(ctx context.Context) (string, error) {
	commit, err := s.Checkout.HostCommit()
	if err != nil {
		return "", err
	}
	return snapshot.RefsFingerprint(ctx, s.Checkout.SandboxGitDir(), commit)
}

// workspace describes a checkout to package snapshot. The base's files need no saving, and may be none. If the host's
// branch is at a commit, what is tracked there counts as work too.
func workspace(ctx context.Context, c worktree.Checkout, base, hostCommit string) (snapshot.Workspace, error) {
	w := snapshot.Workspace{
		Files:  snapshot.Folder{Path: c.Dir(), Guest: worktree.GuestWorkspace},
		GitDir: snapshot.Folder{Path: c.SandboxGitDir(), Guest: worktree.GuestGitDir},
	}
	if hostCommit != "" {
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

// IsCache reports whether a path of the sandbox's home holds only what tools download again.
func IsCache(name string, isFolder bool) bool {
	// pnpm keeps its store here where PNPM_HOME is ~/.local/bin. A program of that name is the user's.
	if name == ".local/bin/store" {
		return isFolder
	}
	return slices.Contains([]string{
		".cache", ".npm", ".yarn/berry/cache", ".pnpm-store", ".local/share/pnpm/store", ".bun/install/cache",
		"go/pkg", ".cargo/registry", ".cargo/git", ".rustup/toolchains", ".gradle/caches", ".gradle/wrapper",
		".m2/repository", ".nuget/packages", ".vscode-server/bin", ".cursor-server/bin",
		".yarn/berry/metadata", ".yarn/berry/index", ".local/share/uv/python", ".gem/gems", ".gem/cache",
		".gem/extensions", ".gem/specifications",
	}, name)
}
