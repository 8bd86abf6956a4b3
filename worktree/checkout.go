// Package worktree keeps foundry's copy of a repository (a mirror), gives each sandbox a worktree of it, and carries
// commits between that worktree and the sandbox's own git directory. Git on the host never opens a sandbox's git
// directory. The package starts no container, and writes none of a worktree's files but .git. It is not an API.
package worktree

import (
	"context"
	"path/filepath"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/fileops"
	"foundry/internal/git"
	"foundry/internal/progress"
	"foundry/internal/safefs"
	"foundry/internal/timing"
	"foundry/state"
)

// Where a sandbox sees its repository.
const (
	GuestWorkspace = "/workspace"
	GuestGitDir    = "/foundry/git"
	GuestObjects   = "/foundry/objects"
)

// SandboxGit runs git in a sandbox, on its own git directory and its workspace.
func SandboxGit(guest git.Guest) git.Repo {
	return git.Repo{Guest: guest, Dir: GuestGitDir, WorkTree: GuestWorkspace}
}

// Checkout is one sandbox's files with their two git directories: the host's, which is a linked worktree of work.git,
// and the sandbox's own.
type Checkout struct {
	Mirror *Mirror
	ID     string // the sandbox's id, which names its refs
	Name   string
	// Volumes is set if the files and the sandbox's git directory lie in volumes, and leads to a guest that reads them.
	// The host's worktree then has a branch, but no folder and no index.
	Volumes fileops.Dialer
	// Staging, if set, is a folder of the host's in which files are made ready for the volumes.
	Staging string
}

// InVolumes reports whether the sandbox shares no folder with the host.
func (c Checkout) InVolumes() bool { return c.Volumes != nil }

// FindCheckout finds a worktree by its name alone, for when no record says whose it is.
func FindCheckout(home state.Home, name string) (found Checkout, linked bool, err error) {
	keys, err := home.Names("repos")
	for _, key := range keys {
		checkout := Checkout{Mirror: MirrorOf(home, Source{Key: key, Name: key}), Name: name}
		// Another mirror may still list a kept worktree that the user has deleted.
		if safefs.Exists(checkout.HostGitDir()) && (!linked || found.Kept()) {
			found, linked = checkout, true
		}
	}
	return found, linked, err
}

// Dir is the folder of the files.
func (c Checkout) Dir() string {
	if c.Staging != "" {
		return filepath.Join(c.Staging, "files")
	}
	return c.Mirror.Home.Worktree(c.Name)
}

// SandboxGitDir is the sandbox's git directory. Git on the host never opens it. Of one in a volume, it holds what
// Look has copied.
func (c Checkout) SandboxGitDir() string {
	if c.Staging != "" {
		return filepath.Join(c.Staging, "git")
	}
	return filepath.Join(c.Mirror.Home.Sandbox(c.Name), "guest", "git")
}

// HostGitDir is the host's git directory for the files.
func (c Checkout) HostGitDir() string { return filepath.Join(c.Mirror.WorkDir(), "worktrees", c.Name) }

// HostGit runs git in the host's worktree.
func (c Checkout) HostGit() git.Repo { return git.Repo{Dir: c.HostGitDir(), WorkTree: c.Dir()} }

const hostBranchPrefix = "foundry/"

// HostBranch is the branch of the host's worktree.
func (c Checkout) HostBranch() string { return hostBranchPrefix + c.Name }

// HostCommit is where the host's branch stands, or "" if it is gone.
func (c Checkout) HostCommit() (string, error) { return c.Refs().read(c.Refs().branch) }

// HostHead returns the content of the HEAD of the host's worktree, or "" if that is on its branch or missing.
func (c Checkout) HostHead() (string, error) {
	head, err := safefs.Dir(c.HostGitDir()).ReadFile("HEAD", git.LargestRefFile)
	if string(head) == c.Refs().onBranch() {
		return "", err
	}
	return string(head), safefs.IgnoreMissing(err)
}

// Add makes the worktree at commit, as yet without files.
func (c Checkout) Add(ctx context.Context, commit string, report progress.Reporter) error {
	defer timing.Step(ctx, "add the worktree")()
	return c.Mirror.WithLock(ctx, report, func() error {
		if c.Elsewhere() {
			return fault.New(fault.Exists, "a worktree of yours is named %q, see %s", c.Name, c.HostGitDir()).
				Hint("choose another name with --name")
		}
		// The user may have deleted a kept worktree of this name.
		if _, err := c.unregister(ctx, func(string) (bool, error) { return true, nil }); err != nil {
			return err
		}
		err := c.Mirror.Work().
			Run(ctx, "worktree", "add", "--quiet", "--no-checkout", "-b", c.HostBranch(), "--", c.Dir(), commit)
		if err == nil && c.InVolumes() {
			err = dropFolder(c)
		}
		if err != nil {
			return err
		}
		return c.Refs().Update(ctx, c.Refs().SetSynced(commit))
	})
}

// KeepRule says whether the commit of a branch that is about to go has to be kept.
type KeepRule func(commit string) (bool, error)

// Unregister removes the worktree's git directory and its branch from work.git. If keep says so, the branch's commit
// stays on a branch below kept/, whose name it returns.
func (c Checkout) Unregister(ctx context.Context, report progress.Reporter, keep KeepRule) (kept string, err error) {
	if !c.Mirror.Exists() || c.Elsewhere() {
		return "", nil
	}
	err = c.Mirror.WithLock(ctx, report, func() (err error) {
		kept, err = c.unregister(ctx, keep)
		return err
	})
	return kept, err
}

// unregister is Unregister for a caller that holds the mirror's lock.
func (c Checkout) unregister(ctx context.Context, keep KeepRule) (kept string, err error) {
	refs := c.Refs()
	if err := safefs.Dir(c.Mirror.WorkDir()).RemoveAll("worktrees/"+c.Name, refs.branch+".lock"); err != nil {
		return "", err
	}
	tip, err := c.HostCommit()
	if err != nil || tip == "" {
		return "", err
	}
	updates := []git.RefUpdate{refs.MoveBranch(tip, "")}
	if needed, err := keep(tip); err != nil {
		return "", err
	} else if needed {
		kept, updates = refs.KeptBranch(tip), append(updates, refs.Keep(tip))
	}
	if err := refs.Update(ctx, updates...); err != nil {
		return "", err
	}
	return kept, nil
}

const keptMark = "foundry-kept"

// Keep marks the worktree as the user's own, which no cleanup may take.
func (c Checkout) Keep() error { return safefs.Dir(c.HostGitDir()).WriteFile(keptMark, nil, 0o644) }

// Kept reports whether the worktree is the user's own: Keep was called, or no sandbox ever had it, as after their
// `git worktree add ../other`.
func (c Checkout) Kept() bool {
	gitDir := safefs.Dir(c.HostGitDir())
	return gitDir.Exists(keptMark) || !gitDir.Exists(pinFile)
}

// Elsewhere reports whether the worktree of this name lies in a folder of the user's choosing, by their own
// `git worktree add` or `move`.
func (c Checkout) Elsewhere() bool {
	link, err := safefs.Dir(c.HostGitDir()).ReadFile("gitdir", git.LargestRefFile)
	if err != nil {
		return false
	}
	dir, gitFile := filepath.Split(strings.TrimSuffix(string(link), "\n"))
	return filepath.Clean(dir) != c.Dir() && safefs.Dir(dir).Exists(gitFile)
}
