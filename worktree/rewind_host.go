package worktree

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"foundry/internal/crashpoint"
	"foundry/internal/safefs"
)

// rewindHost moves the host's branch and index. What the user has committed or
// staged there since the plan goes on a branch, which it returns.
func (c Checkout) rewindHost(ctx context.Context, staged string, plan RewindPlan) (kept string, err error) {
	target := plan.To.HostCommit()
	g := c.host().withEnv("GIT_INDEX_FILE=" + filepath.Join(staged, "index"))
	if err := removeIfPresent(filepath.Join(staged, "index.lock")); err != nil {
		return "", err
	}
	// The saved index belongs to the branch only if the host's worktree was on it.
	if !safefs.Dir(staged).Exists("index") || plan.To.HostHead != "" {
		if err := g.run(ctx, "read-tree", target); err != nil {
			return "", err
		}
	}
	if err := hideGitlinks(ctx, g); err != nil {
		return "", err
	}
	err = c.replaceIndex(ctx, filepath.Join(staged, "index"), func() error {
		tip, err := c.hostTip()
		if err != nil {
			return err
		}
		work, err := c.withStaged(ctx, tip, staged, plan.HostIndex)
		if err != nil {
			return err
		}
		synced := cmp.Or(plan.To.Synced, target)
		updates := []refUpdate{{c.hostRef(), target, tip}, {name: c.ownRef(syncedRef), to: synced}}
		if plan.Host != target {
			updates = append(updates, refUpdate{name: c.ownRef(replacedRef + plan.Host), to: plan.Host})
		}
		if work != plan.Host && work != target {
			kept = c.keptBranch(work)
			updates = append(updates, refUpdate{name: heads + kept, to: work})
		}
		err = errors.Join(removeRefLocks(filepath.Join(c.Mirror.WorkDir(), c.ownRef(""))),
			removeIfStale(filepath.Join(c.Mirror.WorkDir(), c.hostRef()+".lock")))
		if err != nil {
			return err
		}
		return errors.Join(c.updateRefs(ctx, updates...), crashpoint.At("rewind.refs"))
	})
	return kept, err
}

// withStaged returns tip, or a commit on top of it if the host's index is neither the saved nor the staged one.
func (c Checkout) withStaged(ctx context.Context, tip, staged, saved string) (string, error) {
	now, err := indexDigest(ctx, c.host())
	if err != nil || now == saved {
		return tip, err
	}
	wanted, err := indexDigest(ctx, c.host().withEnv("GIT_INDEX_FILE="+filepath.Join(staged, "index")))
	if err != nil || now == wanted {
		return tip, err
	}
	// write-tree would take the index's lock, which the caller holds.
	present := filepath.Join(staged, "index.present")
	if err := errors.Join(removeIfPresent(present+".lock"), copyIndex(c.index(), present)); err != nil {
		return "", err
	}
	g := c.host().withEnv("GIT_INDEX_FILE=" + present)
	if same, err := g.holds(ctx, "diff-index", "--cached", "--quiet", tip, "--"); same || err != nil {
		return tip, err
	}
	tree, err := g.output(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	return g.output(ctx, "commit-tree", "-p", tip, "-m", "Staged during a rewind", tree)
}

// indexDigest changes with what is staged, and not when git only refreshes the index.
func indexDigest(ctx context.Context, g git) (string, error) {
	sum := sha256.New()
	err := g.pipe(ctx, nil, sum, "ls-files", "--stage", "-z")
	return hex.EncodeToString(sum.Sum(nil)), err
}

func (c Checkout) indexDraft() string { return c.index() + ".foundry" }

// awaitIndex waits for the user's git, or their editor's, to let go of the host's index.
func (c Checkout) awaitIndex(ctx context.Context) error {
	const patience = 2 * time.Second
	if err := c.clearIndexDraft(c.indexDraft()); err != nil {
		return err
	}
	for began := time.Now(); safefs.Dir(c.AdminDir()).Exists("index.lock"); {
		if time.Since(began) > patience {
			return fmt.Errorf("another git holds %s.lock", c.index())
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// replaceIndex locks the host's index as git does, runs before, and then puts a copy of with in its place.
func (c Checkout) replaceIndex(ctx context.Context, with string, before func() error) (err error) {
	if err := c.awaitIndex(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.clearIndexDraft(c.indexDraft())) }()
	if err := copyIndex(with, c.indexDraft()); err != nil {
		return err
	}
	admin := safefs.Dir(c.AdminDir())
	// As the draft under another name, the lock is known for foundry's after a kill.
	if err := admin.Link(filepath.Base(c.indexDraft()), "index.lock"); err != nil {
		return err
	}
	if err := before(); err != nil {
		return err
	}
	return admin.Rename("index.lock", admin, "index")
}
