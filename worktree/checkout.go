package worktree

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"foundry/internal/fault"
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
func (c Checkout) Dir() string { return c.Mirror.home.Worktree(c.Name) }

// PrivateDir is the sandbox's git directory. Git on the host never opens it.
func (c Checkout) PrivateDir() string {
	return filepath.Join(c.Mirror.home.Sandbox(c.Name), "guest", "git")
}

// AdminDir is the host's git directory for the files.
func (c Checkout) AdminDir() string { return filepath.Join(c.Mirror.WorkDir(), "worktrees", c.Name) }

// HostBranch is the branch of the host's worktree.
func (c Checkout) HostBranch() string { return "foundry/" + c.Name }

func (c Checkout) hostRef() string { return heads + c.HostBranch() }

func (c Checkout) ownRef(name string) string { return ownRefs + c.ID + "/" + name }

const ownRefs = "refs/foundry/"

func (c Checkout) host() git { return git{dir: c.AdminDir(), workTree: c.Dir()} }

// Add makes the worktree at commit, as yet without files.
func (c Checkout) Add(ctx context.Context, commit string, report progress.Reporter) error {
	defer timing.Step(ctx, "add the worktree")()
	return c.Mirror.locked(ctx, report, func() error {
		if c.Elsewhere() {
			return fault.New(fault.Exists, "a worktree of yours is named %q, see %s", c.Name, c.AdminDir()).Hint("choose another name with --name")
		}
		// The user may have deleted a kept worktree of this name.
		if _, err := c.forget(ctx, func(string) (bool, error) { return true, nil }); err != nil {
			return err
		}
		if err := c.Mirror.work().run(ctx, "worktree", "add", "--quiet", "--no-checkout", "-b", c.HostBranch(), "--", c.Dir(), commit); err != nil {
			return err
		}
		return c.updateRefs(ctx, refUpdate{name: c.ownRef(syncedRef), to: commit})
	})
}

// DropRefs deletes the refs that hold a sandbox's replaced and saved commits.
func (c Checkout) DropRefs(ctx context.Context) error {
	if !c.Mirror.exists() {
		return nil
	}
	return c.Mirror.locked(ctx, nil, func() error {
		if err := removeRefLocks(filepath.Join(c.Mirror.WorkDir(), c.ownRef(""))); err != nil {
			return err
		}
		names, err := c.Mirror.work().output(ctx, "for-each-ref", "--format=%(refname)", c.ownRef(""))
		if err != nil || names == "" {
			return err
		}
		var updates []refUpdate
		for name := range strings.SplitSeq(names, "\n") {
			updates = append(updates, refUpdate{name: name})
		}
		return c.updateRefs(ctx, updates...)
	})
}

// Keep marks the worktree as the user's own, which no cleanup may take.
func (c Checkout) Keep() error {
	return safefs.Dir(c.AdminDir()).WriteFile(keptMark, nil, 0o644)
}

// Kept reports whether the worktree is the user's own: Keep was called, or no
// sandbox ever had it, as after their `git worktree add ../other`.
func (c Checkout) Kept() bool {
	admin := safefs.Dir(c.AdminDir())
	return admin.Exists(keptMark) || !admin.Exists(filepath.Base(c.sealFile()))
}

const keptMark = "foundry-kept"

// refUpdate sets a ref of work.git, or with no "to" deletes it. With a "from"
// it does so only if the ref still has that value.
type refUpdate struct{ name, to, from string }

// updateRefs applies all the updates or none.
func (c Checkout) updateRefs(ctx context.Context, updates ...refUpdate) error {
	var script strings.Builder
	for _, u := range updates {
		if u.to == "" {
			fmt.Fprintf(&script, "delete %s\x00%s\x00", u.name, u.from)
		} else {
			fmt.Fprintf(&script, "update %s\x00%s\x00%s\x00", u.name, u.to, u.from)
		}
	}
	if err := c.Mirror.clearPackedRefsLock(); err != nil {
		return err
	}
	g := c.Mirror.work().withConfig("core.packedRefsTimeout=10000")
	return g.pipe(ctx, strings.NewReader(script.String()), nil, "update-ref", "-m", "foundry", "-z", "--stdin")
}
