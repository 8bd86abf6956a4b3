package files

import (
	"context"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// Backup is a plain copy of a sandbox's workspace, git directory and home, for the length of one command. Unlike an
// archive it has the ignored build output too, since an install that fails may first have deleted that.
// Nothing may run in the sandbox during any of its calls.
type Backup struct {
	// Dir holds the copy. No sandbox may be able to write there.
	Dir string `json:"-"`
	// Without names the workspace's files and folders that are left out, and so never put back. It is sorted.
	Without []string `json:"without,omitempty"`
}

// MostBackedUpOutput is how much ignored build output a Backup holds.
const MostBackedUpOutput = 2 << 30

// resets lead from the copy to the sandbox's folders.
func (b Backup) resets(s Shared) []safefs.Reset {
	without := func(entry safefs.Entry) bool {
		_, found := slices.BinarySearch(b.Without, entry.Path)
		return found
	}
	isCache := func(entry safefs.Entry) bool { return IsCache(entry.Path, entry.Info.IsDir()) }
	return []safefs.Reset{
		{From: filepath.Join(b.Dir, "workspace"), To: s.Checkout.Dir(), KeepTimes: true, Skip: ".git", Except: without},
		{From: filepath.Join(b.Dir, "git"), To: s.Checkout.SandboxGitDir(), KeepTimes: true},
		{From: filepath.Join(b.Dir, "home"), To: s.Home, KeepTimes: true, Except: isCache},
	}
}

// BackUp implements Files.
func (s Shared) BackUp(ctx context.Context, dir string, saved snapshot.Manifest) (Backup, error) {
	b, room := Backup{Dir: dir}, int64(MostBackedUpOutput)
	// The manifest names only the first few.
	output, err := unsaved(ctx, s.Checkout, saved)
	if err != nil {
		return b, err
	}
	for _, name := range slices.Sorted(maps.Keys(output)) {
		if output[path.Dir(name)] {
			continue
		}
		size, err := sizeOf(ctx, s.Checkout.Dir(), name)
		if err != nil {
			return b, err
		}
		if size <= room {
			room -= size
		} else {
			b.Without = append(b.Without, name)
		}
	}
	for _, reset := range b.resets(s) {
		if reset.From, reset.To = reset.To, reset.From; !safefs.Exists(reset.From) {
			continue
		}
		if err := errors.Join(safefs.Dir(reset.To).Make(0o700), reset.Do(ctx)); err != nil {
			return b, err
		}
	}
	return b, nil
}

// unsaved returns the ignored build output that an archive of the present files lacks.
func unsaved(ctx context.Context, c worktree.Checkout, present snapshot.Manifest) (snapshot.Paths, error) {
	if len(present.Dropped) == 0 {
		return snapshot.Paths{}, nil
	}
	w, err := workspace(ctx, c, present.Base, present.Host)
	if err != nil {
		return nil, err
	}
	return w.Unsaved(ctx)
}

func sizeOf(ctx context.Context, dir, name string) (size int64, err error) {
	info, err := safefs.Dir(dir).Lstat(name)
	if err != nil {
		return 0, safefs.IgnoreMissing(err)
	} else if !info.IsDir() {
		return info.Size(), nil
	}
	err = safefs.WalkReadable(ctx, filepath.Join(dir, name), func(entry safefs.Entry) error {
		size += entry.Info.Size()
		return nil
	})
	return size, err
}

// PutBack implements Files.
func (s Shared) PutBack(ctx context.Context, from Backup, keep func() error) (edited []string, err error) {
	resets := slices.DeleteFunc(from.resets(s), func(reset safefs.Reset) bool { return !safefs.Exists(reset.From) })
	plans, changed := make([]safefs.Plan, len(resets)), false
	for i, reset := range resets {
		if plans[i], err = reset.Plan(ctx); err != nil {
			return nil, err
		}
		changed = changed || reset.To != s.Home && len(plans[i].Changes) > 0
	}
	if changed {
		if err := keep(); err != nil {
			return nil, err
		}
	}
	for i, reset := range resets {
		left, err := reset.Apply(ctx, plans[i])
		if edited = append(edited, left...); err != nil {
			return nil, err
		}
	}
	return edited, nil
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
