package files

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// RewindPlan is all that it takes to carry out a rewind, or to finish one that was cut short.
type RewindPlan struct {
	To     snapshot.Manifest `json:"to"`
	Files  safefs.Plan       `json:"files"`
	GitDir safefs.Plan       `json:"git_dir"`
	// Host and HostIndex are the host's commit, and a digest of its index, as the plan found them.
	Host      string `json:"host_commit"`
	HostIndex string `json:"host_index"`
	// SandboxOnly marks the plan of an update, which leaves the host's branch and index to the next sync.
	SandboxOnly bool `json:"sandbox_only,omitempty"`
}

// Overwrites returns the paths whose present content the rewind replaces.
func (p RewindPlan) Overwrites() snapshot.Paths {
	paths := snapshot.Paths{}
	for _, change := range p.Files.Changes {
		if change.Action == safefs.Put && change.Was != nil {
			paths[string(change.Path)] = true
		}
	}
	return paths
}

// CanRewind refuses while the user is in the middle of something in the host's worktree.
func CanRewind(c worktree.Checkout) error {
	commit, err := c.HostCommit()
	if err != nil {
		return err
	}
	reason, err := c.HostObstacle(commit)
	if err == nil && reason != "" {
		return fault.New(fault.Refused, "%s", reason).Hint("finish or undo that in %s first", c.Dir())
	}
	return err
}

// Rewinder puts a checkout back to a snapshot, in place. Its steps are Stage, Plan, KeepUnsaved and Apply.
type Rewinder struct {
	Checkout worktree.Checkout
	// Staging is where the snapshot is unpacked first. No sandbox may be able to write there.
	Staging string
}

func (r Rewinder) staged(section string) string { return filepath.Join(r.Staging, section) }

func (r Rewinder) resets() (files, gitDir safefs.Reset) {
	return safefs.Reset{From: r.staged(snapshot.SectionFiles), To: r.Checkout.Dir(), Skip: ".git"},
		safefs.Reset{From: r.staged(snapshot.SectionGitDir), To: r.Checkout.SandboxGitDir(), KeepTimes: true}
}

// Stage unpacks the snapshot, so that a damaged one is found out before anything changes.
func (r Rewinder) Stage(ctx context.Context, archive io.Reader, to snapshot.Manifest) error {
	staged := folders{}
	for _, section := range []string{snapshot.SectionFiles, snapshot.SectionGitDir, snapshot.SectionHostGitDir} {
		staged[section] = r.staged(section)
	}
	var unpacker safefs.Unpacker
	err := unpack(ctx, r.Checkout, &unpacker, archive, to, staged)
	return errors.Join(err, unpacker.Close())
}

// Plan works out how to get to the staged snapshot. The caller saves the present state after this, so that whatever is
// unchanged since the plan is known to be saved.
func (r Rewinder) Plan(ctx context.Context, to snapshot.Manifest) (plan RewindPlan, err error) {
	plan.To = to
	if err := r.Checkout.HostIndex().AwaitUnlocked(ctx); err != nil {
		return plan, err
	}
	if plan.Host, err = r.Checkout.HostCommit(); err != nil {
		return plan, err
	}
	if plan.HostIndex, err = indexDigest(ctx, r.Checkout.HostGit()); err != nil {
		return plan, err
	}
	files, gitDir := r.resets()
	if plan.Files, err = files.Plan(ctx); err != nil {
		return plan, err
	}
	plan.GitDir, err = gitDir.Plan(ctx)
	return plan, err
}

// KeepUnsaved takes out of the plan the deletion of ignored build output, which the snapshot of the present state
// lacks. That snapshot was saved with plan.Overwrites.
func (r Rewinder) KeepUnsaved(ctx context.Context, plan *RewindPlan, present snapshot.Manifest) error {
	output, err := unsaved(ctx, r.Checkout, present)
	saved := plan.Overwrites()
	plan.Files.Keep(func(name string) bool { return output[name] && !saved.Covers(name) })
	return err
}

// Apply puts the files, the sandbox's git directory and the host's branch back. It is safe to repeat. What was done on
// the host since the plan is kept, and named in warnings. The caller has saved the present state, holds off syncs, and
// lets nothing run in the sandbox.
func (r Rewinder) Apply(ctx context.Context, plan RewindPlan) (warnings []string, err error) {
	files, gitDir := r.resets()
	edited, err := files.Apply(ctx, plan.Files)
	if err := errors.Join(err, crashpoint.At("rewind.files")); err != nil {
		return nil, err
	}
	editedInGit, err := gitDir.Apply(ctx, plan.GitDir)
	if err := errors.Join(err, crashpoint.At("rewind.git")); err != nil {
		return nil, err
	}
	for _, name := range editedInGit {
		edited = append(edited, path.Join(worktree.GuestGitDir, name))
	}
	if len(edited) > 0 {
		const warning = "changed meanwhile, and so left as they are: "
		warnings = append(warnings, warning+safefs.AbridgeList(edited))
	}
	if plan.SandboxOnly {
		return warnings, nil
	}
	kept, err := r.applyOnHost(ctx, plan)
	if kept != "" {
		const warning = "what was committed or staged on the host since the rewind began is on the branch %s in %s"
		warnings = append(warnings, fmt.Sprintf(warning, kept, r.Checkout.Mirror.WorkDir()))
	}
	return warnings, err
}

func (r Rewinder) stagedIndex() string {
	return filepath.Join(r.staged(snapshot.SectionHostGitDir), "index")
}

// applyOnHost moves the host's branch and index. What the user has committed or staged there since the plan goes on a
// branch, which it returns.
func (r Rewinder) applyOnHost(ctx context.Context, plan RewindPlan) (kept string, err error) {
	c, refs, index, target := r.Checkout, r.Checkout.Refs(), r.stagedIndex(), plan.To.HostCommit()
	if err := safefs.RemoveAll(index + ".lock"); err != nil {
		return "", err
	}
	// The saved index belongs to the branch only if the host's worktree was on it.
	if g := c.HostGit().WithIndex(index); !safefs.Exists(index) || plan.To.HostHead != "" {
		err = worktree.ReadTree(ctx, g, target)
	} else {
		err = worktree.HideGitlinks(ctx, g)
	}
	if err != nil {
		return "", err
	}
	err = c.HostIndex().Replace(ctx, index, func() error {
		tip, err := c.HostCommit()
		if err != nil {
			return err
		}
		work, err := r.commitStaged(ctx, tip, plan.HostIndex)
		if err := errors.Join(err, refs.ClearLocks()); err != nil {
			return err
		}
		updates := []git.RefUpdate{refs.MoveBranch(tip, target), refs.SetSynced(cmp.Or(plan.To.Synced, target))}
		if plan.Host != target {
			updates = append(updates, refs.Hold(plan.Host))
		}
		if work != plan.Host && work != target {
			kept, updates = refs.KeptBranch(work), append(updates, refs.Keep(work))
		}
		return errors.Join(refs.Update(ctx, updates...), crashpoint.At("rewind.refs"))
	})
	return kept, err
}

// commitStaged returns tip, or a commit on top of it if the host's index is neither the one that the plan saw, whose
// digest is planned, nor the snapshot's.
func (r Rewinder) commitStaged(ctx context.Context, tip, planned string) (string, error) {
	host := r.Checkout.HostGit()
	now, err := indexDigest(ctx, host)
	if err != nil || now == planned {
		return tip, err
	}
	wanted, err := indexDigest(ctx, host.WithIndex(r.stagedIndex()))
	if err != nil || now == wanted {
		return tip, err
	}
	// write-tree would take the index's lock, which the caller holds, so it gets a copy.
	const name = "index.present"
	dir := safefs.Dir(r.staged(snapshot.SectionHostGitDir))
	err = errors.Join(dir.RemoveAll(name+".lock"), safefs.CopyFile(r.Checkout.HostIndex().Path(), dir, name))
	if err != nil {
		return "", err
	}
	g := host.WithIndex(filepath.Join(string(dir), name))
	if same, err := g.Succeeds(ctx, "diff-index", "--cached", "--quiet", tip, "--"); same || err != nil {
		return tip, err
	}
	tree, err := g.Output(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	return g.Output(ctx, "commit-tree", "-p", tip, "-m", "Staged during a rewind", tree)
}

// indexDigest changes with what is staged, and not when git only refreshes the index.
func indexDigest(ctx context.Context, g git.Repo) (string, error) {
	sum := sha256.New()
	err := g.Pipe(ctx, nil, sum, "ls-files", "--stage", "-z")
	return hex.EncodeToString(sum.Sum(nil)), err
}
