package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"foundry/internal/fault"
	"foundry/internal/fileops"
	"foundry/internal/git"
	"foundry/internal/guest"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
	"foundry/worktree/update"
)

// Drafter is the way into a sandbox that drafts an update.
type Drafter interface {
	git.Guest
	// CopyOut hands use what guest.Pack makes of a path.
	CopyOut(ctx context.Context, path string, use func(io.Reader) error) error
}

// ErrOutdated is in the error of an update that builds on something which has changed since. It may be tried again.
var ErrOutdated = errors.New("changed while the update was prepared")

// StagedUpdate is a draft whose files lie in a Rewinder's Staging, so that Apply can put them in place.
type StagedUpdate struct {
	update.Draft
	// InTheWay are files that the update would overwrite, although git doesn't track them.
	InTheWay []string

	rewinder Rewinder
	request  update.Request
	// index and files are what was there when the draft was made.
	index fileops.Index
	files safefs.Plan
}

// StageUpdate has the sandbox draft an update while its programs go on, and changes none of its files.
func (r Rewinder) StageUpdate(ctx context.Context, inside Drafter, request update.Request) (u StagedUpdate, err error) {
	u = StagedUpdate{rewinder: r, request: request}
	err = r.helper.With(func(there fileops.Guest) error { return u.stage(ctx, inside, there) })
	return u, err
}

func (u *StagedUpdate) stage(ctx context.Context, inside Drafter, there fileops.Guest) (err error) {
	r, request := u.rewinder, u.request
	if _, err := fileops.Clear.Do(ctx, there, r.Staging); err != nil {
		return err
	}
	// In volumes the sandbox has only what the mirror had when it was made.
	if r.Checkout.InVolumes() {
		wanted := worktree.Wanted{ID: request.Onto, Known: []string{request.Head}}
		if err := worktree.SendCommit(ctx, r.Checkout.Mirror, worktree.SandboxGit(inside), wanted); err != nil {
			return fmt.Errorf("copy the commits of %s to the sandbox: %w", request.Target, err)
		}
	}
	_, gitDir := r.resets()
	if u.index, err = fileops.ReadIndex.Do(ctx, there, gitDir.To); err != nil {
		return err
	}
	u.Draft, err = update.Make(ctx, inside, request)
	// A failure or a conflict may stem from what a git has done meanwhile.
	if err = cmp.Or(u.checkHeadAndIndex(ctx, there), err); err != nil || len(u.Conflicts) > 0 {
		return err
	}
	copies := map[string]string{u.Files: snapshot.SectionFiles, u.Index: snapshot.SectionGitDir + "/index"}
	for from, to := range copies {
		err := inside.CopyOut(ctx, from, func(stream io.Reader) error {
			return putCopy(ctx, there, stream, r.staged(to))
		})
		if err != nil {
			return fmt.Errorf("copy the updated files out of the sandbox: %w", err)
		}
	}
	// The plan notes each file's size and time before git reads it again, so that no edit passes both checks.
	if u.files, err = u.planFiles(ctx, there); err != nil {
		return err
	}
	edited, err := u.Edited(ctx)
	if err != nil {
		return err
	}
	inTheWay, deleted := u.surprises()
	u.InTheWay = inTheWay
	return changedMeanwhile(append(edited, deleted...)...)
}

// putCopy unpacks what guest.Pack has made: in a Helper, or with none on the host.
func putCopy(ctx context.Context, there fileops.Guest, stream io.Reader, path string) error {
	to := guest.Destination{Path: []byte(path)}
	helper, inVolumes := there.(Helper)
	if !inVolumes {
		return guest.Unpack(stream, to, guest.Rules{})
	}
	return helper.CopyIn(ctx, to, func(in io.Writer) error {
		_, err := io.Copy(in, stream)
		return err
	})
}

func changedMeanwhile(names ...string) error {
	return fault.OnlyIf(len(names) > 0, fmt.Errorf("%s %w", safefs.AbridgeList(names), ErrOutdated))
}

func (u StagedUpdate) planFiles(ctx context.Context, there fileops.Guest) (safefs.Plan, error) {
	paths := map[string]bool{}
	for _, change := range u.Changes {
		paths[change.Path] = update.IsFile(change.After)
	}
	files, _ := u.rewinder.resets()
	return planOnly(ctx, there, files, paths)
}

// planOnly plans a reset of some paths. Each has true if it becomes a file, so that a folder there must go whole.
func planOnly(
	ctx context.Context, there fileops.Guest, reset fileops.Reset, paths snapshot.Paths,
) (safefs.Plan, error) {
	reset.Partial, reset.Only = true, paths
	plan, err := fileops.PlanReset.Do(ctx, there, reset)
	// A folder keeps its mode, unless that forbids the change.
	plan.Changes = slices.DeleteFunc(plan.Changes, func(change safefs.Change) bool {
		return change.Action == safefs.SetMode && change.Was != nil && change.Was.Mode&0o700 == 0o700
	})
	return plan, err
}

// surprises compares the plan with what git expects to find.
func (u StagedUpdate) surprises() (inTheWay, deleted []string) {
	changes := map[string]update.Change{}
	for _, change := range u.Changes {
		changes[change.Path] = change
	}
	for _, planned := range u.files.Changes {
		name := string(planned.Path)
		change, listed := changes[name]
		tracked := listed && update.IsFile(change.Before)
		switch {
		case planned.Was == nil && tracked:
			deleted = append(deleted, name)
		case planned.Was == nil || planned.Was.Mode.IsDir():
		// Git writes no new version of a file outside a sparse checkout, and so the old one must not go.
		case !tracked, planned.Action == safefs.Delete && update.IsFile(change.After):
			inTheWay = append(inTheWay, name)
		}
	}
	return inTheWay, deleted
}
