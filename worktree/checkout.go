package worktree

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/progress"
	"foundry/internal/safefs"
	"foundry/internal/timing"
)

// Where a sandbox sees its repository.
const (
	GuestWorkspace = "/workspace"
	GuestGitDir    = "/foundry/git"
	GuestObjects   = "/foundry/objects"
)

// Checkout is one sandbox's files with their two git directories: the host's,
// a linked worktree of work.git, and the sandbox's private one.
type Checkout struct {
	Mirror *Mirror
	ID     string // the sandbox's id, which names its refs
	Name   string
}

// Dir is the folder of the files.
func (c Checkout) Dir() string { return c.Mirror.Home.Worktree(c.Name) }

// SandboxGitDir is the sandbox's git directory. Git on the host never opens it.
func (c Checkout) SandboxGitDir() string {
	return filepath.Join(c.Mirror.Home.Sandbox(c.Name), "guest", "git")
}

// HostGitDir is the host's git directory for the files.
func (c Checkout) HostGitDir() string { return filepath.Join(c.Mirror.WorkDir(), "worktrees", c.Name) }

// HostBranch is the branch of the host's worktree.
func (c Checkout) HostBranch() string { return "foundry/" + c.Name }

func (c Checkout) HostRef() string { return git.Heads + c.HostBranch() }

func (c Checkout) OwnRef(name string) string { return ownRefs + c.ID + "/" + name }

const ownRefs = "refs/foundry/"

func (c Checkout) HostGit() git.Repo { return git.Repo{Dir: c.HostGitDir(), WorkTree: c.Dir()} }

// Add makes the worktree at commit, as yet without files.
func (c Checkout) Add(ctx context.Context, commit string, report progress.Reporter) error {
	defer timing.Step(ctx, "add the worktree")()
	return c.Mirror.Locked(ctx, report, func() error {
		if c.Elsewhere() {
			return fault.New(fault.Exists, "a worktree of yours is named %q, see %s", c.Name, c.HostGitDir()).Hint("choose another name with --name")
		}
		// The user may have deleted a kept worktree of this name.
		if _, err := c.forget(ctx, func(string) (bool, error) { return true, nil }); err != nil {
			return err
		}
		if err := c.Mirror.Work().Run(ctx, "worktree", "add", "--quiet", "--no-checkout", "-b", c.HostBranch(), "--", c.Dir(), commit); err != nil {
			return err
		}
		return c.UpdateRefs(ctx, RefUpdate{Name: c.OwnRef(SyncedRef), To: commit})
	})
}

// DropRefs deletes the refs that hold a sandbox's replaced and saved commits.
func (c Checkout) DropRefs(ctx context.Context) error {
	if !c.Mirror.IsCloned() {
		return nil
	}
	return c.Mirror.Locked(ctx, nil, func() error {
		if err := git.RemoveRefLocks(filepath.Join(c.Mirror.WorkDir(), c.OwnRef(""))); err != nil {
			return err
		}
		names, err := c.Mirror.Work().Output(ctx, "for-each-ref", "--format=%(refname)", c.OwnRef(""))
		if err != nil || names == "" {
			return err
		}
		var updates []RefUpdate
		for name := range strings.SplitSeq(names, "\n") {
			updates = append(updates, RefUpdate{Name: name})
		}
		return c.UpdateRefs(ctx, updates...)
	})
}

// Keep marks the worktree as the user's own, which no cleanup may take.
func (c Checkout) Keep() error {
	return safefs.Dir(c.HostGitDir()).WriteFile(keptMark, nil, 0o644)
}

// Kept reports whether the worktree is the user's own: Keep was called, or no
// sandbox ever had it, as after their `git worktree add ../other`.
func (c Checkout) Kept() bool {
	admin := safefs.Dir(c.HostGitDir())
	return admin.Exists(keptMark) || !admin.Exists(filepath.Base(c.sealFile()))
}

const keptMark = "foundry-kept"

// RefUpdate sets a ref of work.git, or with no "to" deletes it. With a "from"
// it does so only if the ref still has that value.
type RefUpdate struct{ Name, To, From string }

// UpdateRefs applies all the updates or none.
func (c Checkout) UpdateRefs(ctx context.Context, updates ...RefUpdate) error {
	var script strings.Builder
	for _, u := range updates {
		if u.To == "" {
			fmt.Fprintf(&script, "delete %s\x00%s\x00", u.Name, u.From)
		} else {
			fmt.Fprintf(&script, "update %s\x00%s\x00%s\x00", u.Name, u.To, u.From)
		}
	}
	if err := c.Mirror.clearPackedRefsLock(); err != nil {
		return err
	}
	g := c.Mirror.Work().WithConfig("core.packedRefsTimeout=10000")
	return g.Pipe(ctx, strings.NewReader(script.String()), nil, "update-ref", "-m", "foundry", "-z", "--stdin")
}

func (c Checkout) IndexFile() string { return filepath.Join(c.HostGitDir(), "index") }

func (c Checkout) WorkRef(name string) (id string, err error) {
	err = safefs.In(c.Mirror.WorkDir(), func(work *safefs.Root) error {
		id, err = git.ReadRef(work, name)
		return err
	})
	return id, err
}

func (c Checkout) HostBranchTip() (string, error) { return c.WorkRef(c.HostRef()) }

// HostCommit is where the host's branch stands, or "" if it is gone.
func (c Checkout) HostCommit() (string, error) { return c.HostBranchTip() }

// clearPackedRefsLock removes the lock of a git that was killed while deleting
// a ref. The user's git may hold it too, but only for moments.
func (m *Mirror) clearPackedRefsLock() error {
	return git.RemoveIfStale(filepath.Join(m.WorkDir(), "packed-refs.lock"))
}

// keepRule says whether the tip of a branch that is to go has to be kept.
type keepRule func(tip string) (bool, error)

func (c Checkout) Unlink(ctx context.Context, report progress.Reporter, keep keepRule) (kept string, err error) {
	if !c.Mirror.IsCloned() || c.Elsewhere() {
		return "", nil
	}
	err = c.Mirror.Locked(ctx, report, func() (err error) {
		kept, err = c.forget(ctx, keep)
		return err
	})
	return kept, err
}

// forget drops the worktree's records in work.git, and returns the branch
// that has its tip now, if one does. The caller holds the mirror's lock.
func (c Checkout) forget(ctx context.Context, keep keepRule) (kept string, err error) {
	if err := safefs.RemoveAll(c.HostGitDir()); err != nil {
		return "", err
	}
	if err := safefs.RemoveIfPresent(filepath.Join(c.Mirror.WorkDir(), c.HostRef()+".lock")); err != nil {
		return "", err
	}
	tip, err := c.HostBranchTip()
	if err != nil || tip == "" {
		return "", err
	}
	updates := []RefUpdate{{Name: c.HostRef(), From: tip}}
	if needed, err := keep(tip); err != nil {
		return "", err
	} else if needed {
		kept = c.KeptBranch(tip)
		updates = append(updates, RefUpdate{Name: git.Heads + kept, To: tip})
	}
	if err := c.UpdateRefs(ctx, updates...); err != nil {
		return "", err
	}
	return kept, nil
}

// KeptBranch names the branch for a commit that nothing else would hold. No cleanup takes such a branch.
func (c Checkout) KeptBranch(commit string) string { return path.Join("kept", c.Name+"-"+commit[:10]) }

func (c Checkout) KeptOn(what, branch string) string {
	return fmt.Sprintf("%s is on the branch %s in %s", what, branch, c.Mirror.WorkDir())
}

// RewindIntent is the kind of intent that a rewind records, under its sandbox's name.
const RewindIntent = "rewind"

// AdoptRefs copies the replaced and diverged commits that another id had.
func (c Checkout) AdoptRefs(ctx context.Context, from string) error {
	prefix := ownRefs + from + "/"
	refs, err := c.Mirror.Work().Output(ctx, "for-each-ref", "--format=%(objectname) %(refname)", prefix+ReplacedRef, prefix+sandboxRef)
	if err != nil || refs == "" {
		return err
	}
	var updates []RefUpdate
	for line := range strings.SplitSeq(refs, "\n") {
		id, name, _ := strings.Cut(line, " "+prefix)
		updates = append(updates, RefUpdate{Name: c.OwnRef(name), To: id})
	}
	return c.UpdateRefs(ctx, updates...)
}
