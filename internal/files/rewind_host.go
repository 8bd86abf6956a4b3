package files

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"path/filepath"

	"foundry/internal/crashpoint"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// readHost returns the host's commit, and a digest of its index.
func (r Rewinder) readHost(ctx context.Context) (commit, index string, err error) {
	if err := r.Checkout.HostIndex().AwaitUnlocked(ctx); err != nil {
		return "", "", err
	}
	if commit, err = r.Checkout.HostCommit(); err != nil {
		return "", "", err
	}
	index, err = indexDigest(ctx, r.Checkout.HostGit())
	return commit, index, err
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
