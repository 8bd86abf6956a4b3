package worktree

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/safefs"
)

// RewindIntent is the kind of intent that a rewind records, under its sandbox's name.
const RewindIntent = "rewind"

func stagedIn(dir string) places {
	return places{
		filepath.Join(dir, sectionFiles), filepath.Join(dir, sectionPrivate), filepath.Join(dir, sectionAdmin),
	}
}

// Stage unpacks a snapshot below dir, which no sandbox can write, so that a
// damaged one is found out before anything changes.
func (c Checkout) Stage(ctx context.Context, dir, archive string, snapshot Snapshot) error {
	var unpacker safefs.Unpacker
	err := c.unpack(ctx, &unpacker, archive, snapshot, stagedIn(dir))
	return errors.Join(err, unpacker.Close())
}

// RewindPlan is all that it takes to carry out a rewind, or to finish one that was cut short.
type RewindPlan struct {
	To     Snapshot    `json:"to"`
	Files  safefs.Plan `json:"files"`
	GitDir safefs.Plan `json:"git_dir"`
	// Host and HostIndex are the host's commit, and a digest of its index, as the plan found them.
	Host      string `json:"host_commit"`
	HostIndex string `json:"host_index"`
}

func (c Checkout) mirrors(staged string) (files, gitDir safefs.Mirror) {
	return safefs.Mirror{From: stagedIn(staged).files, To: c.Dir(), Skip: ".git"},
		safefs.Mirror{From: stagedIn(staged).private, To: c.PrivateDir(), KeepTimes: true}
}

// PlanRewind works out how to get to the snapshot that is staged in a folder. The
// present state is saved after this, so what is unchanged since the plan is known to be saved.
func (c Checkout) PlanRewind(ctx context.Context, staged string, to Snapshot) (plan RewindPlan, err error) {
	plan.To = to
	if err := c.awaitIndex(ctx); err != nil {
		return plan, err
	}
	if plan.Host, err = c.hostTip(); err != nil {
		return plan, err
	}
	if plan.HostIndex, err = indexDigest(ctx, c.host()); err != nil {
		return plan, err
	}
	files, gitDir := c.mirrors(staged)
	if plan.Files, err = files.Plan(ctx); err != nil {
		return plan, err
	}
	plan.GitDir, err = gitDir.Plan(ctx)
	return plan, err
}

// Paths is a set of paths in the worktree.
type Paths map[string]bool

// covers reports whether name is one of the paths, or lies below one.
func (p Paths) covers(name string) bool {
	for ; len(p) > 0 && name != ""; name = name[:max(0, strings.LastIndexByte(name, '/'))] {
		if p[name] {
			return true
		}
	}
	return false
}

// Overwrites returns the paths whose present content the rewind replaces.
func (p RewindPlan) Overwrites() Paths {
	paths := Paths{}
	for _, change := range p.Files.Changes {
		if change.Action == safefs.Put && change.Was != nil {
			paths[string(change.Path)] = true
		}
	}
	return paths
}

// SpareUnsaved lets the ignored build output stay that present, which was saved with plan.Overwrites, lacks.
func (c Checkout) SpareUnsaved(ctx context.Context, plan *RewindPlan, present Snapshot) error {
	unsaved, err := c.unsaved(ctx, present)
	saved := plan.Overwrites()
	plan.Files.Spare(func(name string) bool { return unsaved[name] && !saved.covers(name) })
	return err
}

// CanRewind refuses while the user is in the middle of something in the host's worktree.
func (c Checkout) CanRewind() error {
	tip, err := c.hostTip()
	if err != nil {
		return err
	}
	reason, err := c.hostObstacle(Standing{Host: tip})
	if err == nil && reason != "" {
		return fault.New(fault.Refused, "%s", reason).Hint("finish or undo that in %s first", c.Dir())
	}
	return err
}

// Rewind puts the files, the private git directory and the host's branch back. It is safe to repeat.
// What was done on the host since the plan is kept, and named in warnings. The caller has saved
// the present state, holds off syncs, and lets nothing run in the sandbox.
func (c Checkout) Rewind(ctx context.Context, staged string, plan RewindPlan) (warnings []string, err error) {
	files, gitDir := c.mirrors(staged)
	edited, err := files.Apply(ctx, plan.Files)
	if err := errors.Join(err, crashpoint.At("rewind.files")); err != nil {
		return nil, err
	}
	editedInGit, err := gitDir.Apply(ctx, plan.GitDir)
	if err := errors.Join(err, crashpoint.At("rewind.git")); err != nil {
		return nil, err
	}
	for _, name := range editedInGit {
		edited = append(edited, path.Join(GuestGitDir, name))
	}
	if len(edited) > 0 {
		warnings = append(warnings, "changed since the rewind began, and so left as they are: "+nameSome(edited))
	}
	kept, err := c.rewindHost(ctx, stagedIn(staged).admin, plan)
	if kept != "" {
		warnings = append(warnings, c.keptOn("what was committed or staged on the host since the rewind began", kept))
	}
	return warnings, err
}

// unsaved returns the paths that Save has passed over.
func (c Checkout) unsaved(ctx context.Context, present Snapshot) (map[string]bool, error) {
	paths := map[string]bool{}
	if len(present.Dropped) == 0 {
		return paths, nil
	}
	base, err := c.Mirror.Tree(ctx, present.Base)
	if err != nil {
		return nil, err
	}
	filter, err := c.newOutputFilter(ctx, base, present.Host)
	if err != nil {
		return nil, err
	}
	err = c.walkFiles(ctx, func(entry safefs.Entry) error {
		if filter.defers(entry) {
			paths[entry.Path] = true
		}
		return nil
	})
	kept, _ := filter.verdict()
	for name := range kept {
		delete(paths, name)
	}
	return paths, err
}

// Rebranch puts a restored git directory on a new branch at its present commit,
// and leaves its index alone. No container may be running on it.
func (c Checkout) Rebranch(branch string) error {
	return safefs.In(c.PrivateDir(), func(private *safefs.Root) error {
		at, err := readHead(private)
		if err != nil {
			return fmt.Errorf("its git directory can't be read: %w", err)
		}
		if at.commit != "" {
			if err := private.Write(heads+branch, strings.NewReader(at.commit+"\n"), 0o644); err != nil {
				return err
			}
		}
		return private.Write("HEAD", strings.NewReader("ref: "+heads+branch+"\n"), 0o644)
	})
}

// LastListing is the source's refs as the last fetch saw them.
func (m *Mirror) LastListing() (Listing, error) {
	listing, _, err := m.stored()
	return listing, err
}
