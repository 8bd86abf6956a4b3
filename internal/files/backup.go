package files

import (
	"context"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"foundry/internal/fileops"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// Backup is a plain copy of a sandbox's workspace, git directory and home, for the length of one command. Unlike an
// archive it has the ignored build output too, since an install that fails may first have deleted that.
// Nothing may run in the sandbox during any of its calls.
type Backup struct {
	// Dir holds the copy, or stands for its place beside the volumes. No sandbox may be able to write there.
	Dir string `json:"-"`
	// Without names the workspace's files and folders that are left out, and so never put back. It is sorted.
	Without []string `json:"without,omitempty"`
}

// MostBackedUpOutput is how much ignored build output a Backup holds.
const MostBackedUpOutput = 2 << 30

// resets lead from the copy to the sandbox's folders. The home comes last.
func (b Backup) resets(f Folders) []fileops.Reset {
	dir := f.scratch(b.Dir)
	files, gitDir := worktree.Folders(f.checkout)
	without := snapshot.PathsOf(b.Without...)
	return []fileops.Reset{
		{From: filepath.Join(dir, "workspace"), To: files.Path, KeepTimes: true, Skip: ".git", Without: without},
		{From: filepath.Join(dir, "git"), To: gitDir.Path, KeepTimes: true},
		{From: filepath.Join(dir, "home"), To: f.home, KeepTimes: true, WithoutCaches: true},
	}
}

// BackUp copies the files to dir. saved is the manifest of an archive that was just made of them.
func (f Folders) BackUp(ctx context.Context, dir string, saved snapshot.Manifest) (Backup, error) {
	b := Backup{Dir: dir}
	err := f.helper.With(func(guest fileops.Guest) (err error) {
		if b.Without, err = tooLargeOutput(ctx, f.checkout, guest, saved); err != nil {
			return err
		}
		for _, reset := range b.resets(f) {
			reset.From, reset.To = reset.To, reset.From
			if _, err := fileops.Copy.Do(ctx, guest, reset); err != nil {
				return err
			}
		}
		return syncVolumes(ctx, guest)
	})
	return b, err
}

// tooLargeOutput lists the ignored build output for which a Backup has no room.
func tooLargeOutput(
	ctx context.Context, c worktree.Checkout, guest fileops.Guest, saved snapshot.Manifest,
) (without []string, err error) {
	// The manifest names only the first few.
	output, err := unsaved(ctx, c, guest, saved)
	if err != nil {
		return nil, err
	}
	files, _ := worktree.Folders(c)
	tops := maps.Clone(output)
	maps.DeleteFunc(tops, func(name string, _ bool) bool { return output[path.Dir(name)] })
	sizes, err := fileops.Sizes.Do(ctx, guest, fileops.Selection{Dir: files.Path, Names: tops})
	room := int64(MostBackedUpOutput)
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		if sizes[name] <= room {
			room -= sizes[name]
		} else {
			without = append(without, name)
		}
	}
	return without, err
}

// unsaved returns the ignored build output that an archive of the present files lacks.
func unsaved(
	ctx context.Context, c worktree.Checkout, guest fileops.Guest, present snapshot.Manifest,
) (snapshot.Paths, error) {
	if len(present.Dropped) == 0 {
		return snapshot.Paths{}, nil
	}
	w, err := workspace(ctx, c, present.Base, present.Host)
	if err != nil {
		return nil, err
	}
	return fileops.Unsaved.Do(ctx, guest, w)
}

// PutBack makes the files as the backup has them, and is safe to repeat. It calls keep before it changes the workspace
// or the git directory. It returns what somebody has edited after that, and so is left.
func (f Folders) PutBack(ctx context.Context, from Backup, keep func() error) (edited []string, err error) {
	err = f.helper.With(func(guest fileops.Guest) error {
		plans, err := planPutBack(ctx, guest, from.resets(f))
		if err != nil {
			return err
		}
		changesWork := func(p fileops.PlannedReset) bool { return p.To != f.home && len(p.Plan.Changes) > 0 }
		if slices.ContainsFunc(plans, changesWork) {
			if err := keep(); err != nil {
				return err
			}
		}
		for _, plan := range plans {
			left, err := fileops.ApplyReset.Do(ctx, guest, plan)
			if edited = append(edited, left...); err != nil {
				return err
			}
		}
		return errors.Join(syncVolumes(ctx, guest), worktree.Look(ctx, f.checkout, guest))
	})
	return edited, err
}

// planPutBack passes over a folder that was missing when the backup was made.
func planPutBack(ctx context.Context, guest fileops.Guest, resets []fileops.Reset) ([]fileops.PlannedReset, error) {
	var plans []fileops.PlannedReset
	for _, reset := range resets {
		found, err := existing(ctx, guest, filepath.Dir(reset.From), filepath.Base(reset.From))
		if err != nil {
			return nil, err
		} else if len(found) == 0 {
			continue
		}
		plan, err := fileops.PlanReset.Do(ctx, guest, reset)
		if err != nil {
			return nil, err
		}
		plans = append(plans, fileops.PlannedReset{Reset: reset, Plan: plan})
	}
	return plans, nil
}

// Add implements Files.
func (s Shared) Add(ctx context.Context, seed Seed) error {
	if err := Write(s.Home, seed.Home); err != nil {
		return err
	}
	if err := s.copyRequested(ctx, seed); err != nil {
		return err
	}
	return s.addLinks(seed.Links)
}
