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
	"foundry/worktree"
)

// rewindHost moves the host's branch and index. What the user has committed or
// staged there since the plan goes on a branch, which it returns.
func rewindHost(ctx context.Context, c worktree.Checkout, staged string, plan RewindPlan) (kept string, err error) {
	target := plan.To.HostCommit()
	g := c.HostGit().WithEnv("GIT_INDEX_FILE=" + filepath.Join(staged, "index"))
	if err := safefs.RemoveIfPresent(filepath.Join(staged, "index.lock")); err != nil {
		return "", err
	}
	// The saved index belongs to the branch only if the host's worktree was on it.
	if !safefs.Dir(staged).Exists("index") || plan.To.HostHead != "" {
		if err := g.Run(ctx, "read-tree", target); err != nil {
			return "", err
		}
	}
	if err := worktree.HideGitlinks(ctx, g); err != nil {
		return "", err
	}
	err = c.ReplaceIndex(ctx, filepath.Join(staged, "index"), func() error {
		tip, err := c.HostBranchTip()
		if err != nil {
			return err
		}
		work, err := withStaged(ctx, c, tip, staged, plan.HostIndex)
		if err != nil {
			return err
		}
		synced := cmp.Or(plan.To.Synced, target)
		updates := []worktree.RefUpdate{{c.HostRef(), target, tip}, {Name: c.OwnRef(worktree.SyncedRef), To: synced}}
		if plan.Host != target {
			updates = append(updates, worktree.RefUpdate{Name: c.OwnRef(worktree.ReplacedRef + plan.Host), To: plan.Host})
		}
		if work != plan.Host && work != target {
			kept = c.KeptBranch(work)
			updates = append(updates, worktree.RefUpdate{Name: git.Heads + kept, To: work})
		}
		err = errors.Join(git.RemoveRefLocks(filepath.Join(c.Mirror.WorkDir(), c.OwnRef(""))),
			git.RemoveIfStale(filepath.Join(c.Mirror.WorkDir(), c.HostRef()+".lock")))
		if err != nil {
			return err
		}
		return errors.Join(c.UpdateRefs(ctx, updates...), crashpoint.At("rewind.refs"))
	})
	return kept, err
}

// withStaged returns tip, or a commit on top of it if the host's index is neither the saved nor the staged one.
func withStaged(ctx context.Context, c worktree.Checkout, tip, staged, saved string) (string, error) {
	now, err := indexDigest(ctx, c.HostGit())
	if err != nil || now == saved {
		return tip, err
	}
	wanted, err := indexDigest(ctx, c.HostGit().WithEnv("GIT_INDEX_FILE="+filepath.Join(staged, "index")))
	if err != nil || now == wanted {
		return tip, err
	}
	// write-tree would take the index's lock, which the caller holds.
	present := filepath.Join(staged, "index.present")
	if err := errors.Join(safefs.RemoveIfPresent(present+".lock"), worktree.CopyIndex(c.IndexFile(), present)); err != nil {
		return "", err
	}
	g := c.HostGit().WithEnv("GIT_INDEX_FILE=" + present)
	if same, err := g.Holds(ctx, "diff-index", "--cached", "--quiet", tip, "--"); same || err != nil {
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
