package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

func stagedIn(dir string) places {
	return places{
		filepath.Join(dir, snapshot.SectionFiles), filepath.Join(dir, snapshot.SectionPrivate), filepath.Join(dir, snapshot.SectionAdmin),
	}
}

// Stage unpacks a snapshot below dir, which no sandbox can write, so that a
// damaged one is found out before anything changes.
func Stage(ctx context.Context, c worktree.Checkout, dir string, archive io.Reader, snapshot snapshot.Manifest) error {
	var unpacker safefs.Unpacker
	err := unpack(ctx, c, &unpacker, archive, snapshot, stagedIn(dir))
	return errors.Join(err, unpacker.Close())
}

// RewindPlan is all that it takes to carry out a rewind, or to finish one that was cut short.
type RewindPlan struct {
	To     snapshot.Manifest `json:"to"`
	Files  safefs.Plan       `json:"files"`
	GitDir safefs.Plan       `json:"git_dir"`
	// Host and HostIndex are the host's commit, and a digest of its index, as the plan found them.
	Host      string `json:"host_commit"`
	HostIndex string `json:"host_index"`
}

func mirrors(c worktree.Checkout, staged string) (files, gitDir safefs.Reset) {
	return safefs.Reset{From: stagedIn(staged).files, To: c.Dir(), Skip: ".git"},
		safefs.Reset{From: stagedIn(staged).private, To: c.SandboxGitDir(), KeepTimes: true}
}

// PlanRewind works out how to get to the snapshot that is staged in a folder. The
// present state is saved after this, so what is unchanged since the plan is known to be saved.
func PlanRewind(ctx context.Context, c worktree.Checkout, staged string, to snapshot.Manifest) (plan RewindPlan, err error) {
	plan.To = to
	if err := c.AwaitIndex(ctx); err != nil {
		return plan, err
	}
	if plan.Host, err = c.HostBranchTip(); err != nil {
		return plan, err
	}
	if plan.HostIndex, err = indexDigest(ctx, c.HostGit()); err != nil {
		return plan, err
	}
	files, gitDir := mirrors(c, staged)
	if plan.Files, err = files.Plan(ctx); err != nil {
		return plan, err
	}
	plan.GitDir, err = gitDir.Plan(ctx)
	return plan, err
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

// KeepUnsaved lets the ignored build output stay that present, which was saved with plan.Overwrites, lacks.
func KeepUnsaved(ctx context.Context, c worktree.Checkout, plan *RewindPlan, present snapshot.Manifest) error {
	unsaved, err := unsaved(ctx, c, present)
	saved := plan.Overwrites()
	plan.Files.Keep(func(name string) bool { return unsaved[name] && !saved.Covers(name) })
	return err
}

// CanRewind refuses while the user is in the middle of something in the host's worktree.
func CanRewind(c worktree.Checkout) error {
	tip, err := c.HostBranchTip()
	if err != nil {
		return err
	}
	reason, err := c.HostObstacle(worktree.SyncStatus{Host: tip})
	if err == nil && reason != "" {
		return fault.New(fault.Refused, "%s", reason).Hint("finish or undo that in %s first", c.Dir())
	}
	return err
}

// Rewind puts the files, the private git directory and the host's branch back. It is safe to repeat.
// What was done on the host since the plan is kept, and named in warnings. The caller has saved
// the present state, holds off syncs, and lets nothing run in the sandbox.
func Rewind(ctx context.Context, c worktree.Checkout, staged string, plan RewindPlan) (warnings []string, err error) {
	files, gitDir := mirrors(c, staged)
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
		warnings = append(warnings, "changed since the rewind began, and so left as they are: "+safefs.NameSome(edited))
	}
	kept, err := rewindHost(ctx, c, stagedIn(staged).admin, plan)
	if kept != "" {
		warnings = append(warnings, c.KeptOn("what was committed or staged on the host since the rewind began", kept))
	}
	return warnings, err
}

// unsaved returns the paths that Save has passed over.
func unsaved(ctx context.Context, c worktree.Checkout, present snapshot.Manifest) (map[string]bool, error) {
	paths := map[string]bool{}
	if len(present.Dropped) == 0 {
		return paths, nil
	}
	base, err := c.Mirror.Tree(ctx, present.Base)
	if err != nil {
		return nil, err
	}
	filter, err := newOutputFilter(ctx, c, base, present.Host)
	if err != nil {
		return nil, err
	}
	err = walkFiles(ctx, c, func(entry safefs.Entry) error {
		if filter.Defers(entry) {
			paths[entry.Path] = true
		}
		return nil
	})
	kept, _ := filter.Verdict()
	for name := range kept {
		delete(paths, name)
	}
	return paths, err
}

// SwitchToNewBranch puts a restored git directory on a new branch at its present commit,
// and leaves its index alone. No container may be running on it.
func SwitchToNewBranch(c worktree.Checkout, branch string) error {
	return safefs.In(c.SandboxGitDir(), func(private *safefs.Root) error {
		at, err := git.ReadHead(private)
		if err != nil {
			return fmt.Errorf("its git directory can't be read: %w", err)
		}
		if at.Commit != "" {
			if err := private.Write(git.Heads+branch, strings.NewReader(at.Commit+"\n"), 0o644); err != nil {
				return err
			}
		}
		return private.Write("HEAD", strings.NewReader("ref: "+git.Heads+branch+"\n"), 0o644)
	})
}
