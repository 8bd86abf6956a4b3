package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/fileops"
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
	// SandboxOnly marks the plan of an update, or one for volumes, which leaves the host's side to the next sync.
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

	helper fileops.Dialer
}

// Rewinder returns one that keeps the snapshot for a scratch folder of the host's. ClearScratch removes it.
func (f Folders) Rewinder(scratch string) Rewinder {
	return Rewinder{f.checkout, f.scratch(scratch), f.helper}
}

func (r Rewinder) staged(section string) string { return filepath.Join(r.Staging, section) }

func (r Rewinder) resets() (files, gitDir fileops.Reset) {
	workspace, own := worktree.Folders(r.Checkout)
	return fileops.Reset{From: r.staged(snapshot.SectionFiles), To: workspace.Path, Skip: ".git"},
		fileops.Reset{From: r.staged(snapshot.SectionGitDir), To: own.Path, KeepTimes: true}
}

// Stage unpacks the snapshot, so that a damaged one is found out before anything changes.
func (r Rewinder) Stage(ctx context.Context, archive io.Reader, to snapshot.Manifest) error {
	staged := folders{}
	for _, section := range []string{snapshot.SectionFiles, snapshot.SectionGitDir} {
		staged[section] = r.staged(section)
	}
	return r.helper.With(func(guest fileops.Guest) error {
		if _, err := fileops.Clear.Do(ctx, guest, r.Staging); err != nil {
			return err
		}
		if guest != nil {
			whole := func(stream io.Writer) error { return forward(ctx, stream, archive, to, "") }
			return unpackInGuest(ctx, r.Checkout, guest, fileops.UnpackRequest{To: staged}, whole, to)
		}
		// Even an archive with nothing of the host's gets an index there.
		staged[snapshot.SectionHostGitDir] = r.staged(snapshot.SectionHostGitDir)
		if err := safefs.Dir(staged[snapshot.SectionHostGitDir]).Make(0o755); err != nil {
			return err
		}
		var unpacker safefs.Unpacker
		err := unpack(ctx, r.Checkout, &unpacker, archive, to, staged)
		return errors.Join(err, unpacker.Close())
	})
}

// Plan works out how to get to the staged snapshot. The caller saves the present state after this, so that whatever is
// unchanged since the plan is known to be saved.
func (r Rewinder) Plan(ctx context.Context, to snapshot.Manifest) (plan RewindPlan, err error) {
	if plan.To, plan.SandboxOnly = to, r.Checkout.InVolumes(); !plan.SandboxOnly {
		if plan.Host, plan.HostIndex, err = r.readHost(ctx); err != nil {
			return plan, err
		}
	}
	files, gitDir := r.resets()
	err = r.helper.With(func(guest fileops.Guest) (err error) {
		if plan.Files, err = fileops.PlanReset.Do(ctx, guest, files); err == nil {
			plan.GitDir, err = fileops.PlanReset.Do(ctx, guest, gitDir)
		}
		return err
	})
	return plan, err
}

// KeepUnsaved takes out of the plan the deletion of ignored build output, which the snapshot of the present state
// lacks. That snapshot was saved with plan.Overwrites.
func (r Rewinder) KeepUnsaved(ctx context.Context, plan *RewindPlan, present snapshot.Manifest) error {
	return r.helper.With(func(guest fileops.Guest) error {
		output, err := unsaved(ctx, r.Checkout, guest, present)
		saved := plan.Overwrites()
		plan.Files.Keep(func(name string) bool { return output[name] && !saved.Covers(name) })
		return err
	})
}

// Apply puts the files, the sandbox's git directory and the host's branch back. It is safe to repeat. What was done on
// the host since the plan is kept, and named in warnings. The caller has saved the present state, holds off syncs, and
// lets nothing run in the sandbox.
func (r Rewinder) Apply(ctx context.Context, plan RewindPlan) (warnings []string, err error) {
	var edited, editedInGit []string
	err = r.helper.With(func(guest fileops.Guest) (err error) {
		files, gitDir := r.resets()
		edited, err = fileops.ApplyReset.Do(ctx, guest, fileops.PlannedReset{Reset: files, Plan: plan.Files})
		if err := errors.Join(err, crashpoint.At("rewind.files")); err != nil {
			return err
		}
		editedInGit, err = fileops.ApplyReset.Do(ctx, guest, fileops.PlannedReset{Reset: gitDir, Plan: plan.GitDir})
		if err := errors.Join(err, crashpoint.At("rewind.git")); err != nil {
			return err
		}
		// No mount keeps a sandbox in volumes from deleting its .git. An update has no snapshot, and leaves that be.
		if guest != nil && plan.To.Base != "" {
			if err := send(ctx, guest, fileops.UnpackRequest{GitFile: worktree.GuestGitFile}); err != nil {
				return err
			}
		}
		return worktree.Look(ctx, r.Checkout, guest)
	})
	if err != nil {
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
