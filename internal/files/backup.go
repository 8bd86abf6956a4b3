package files

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/safefs"
)

// Backup is a plain copy of a sandbox's workspace, git directory and home, for the length of one command. Unlike an
// archive it has the ignored build output too, since an install that fails may first have deleted that.
// Nothing may run in the sandbox during any of its calls.
type Backup struct {
	// Dir holds the copy. No sandbox may be able to write there.
	Dir string `json:"-"`
	// Without names the workspace's files and folders that are left out, and so never put back.
	Without []string `json:"without,omitempty"`
}

// MostBackedUpOutput is how much ignored build output a Backup holds.
const MostBackedUpOutput = 2 << 30

// resets lead from the copy to the sandbox's folders.
func (b Backup) resets(s Shared) []safefs.Reset {
	without := func(entry safefs.Entry) bool { return slices.Contains(b.Without, entry.Path) }
	isCache := func(entry safefs.Entry) bool { return IsCache(entry.Path, entry.Info.IsDir()) }
	return []safefs.Reset{
		{From: filepath.Join(b.Dir, "workspace"), To: s.Checkout.Dir(), KeepTimes: true, Skip: ".git", Except: without},
		{From: filepath.Join(b.Dir, "git"), To: s.Checkout.SandboxGitDir(), KeepTimes: true},
		{From: filepath.Join(b.Dir, "home"), To: s.Home, KeepTimes: true, Except: isCache},
	}
}

// BackUp implements Files.
func (s Shared) BackUp(ctx context.Context, dir string, output []string) (Backup, error) {
	b, room := Backup{Dir: dir}, int64(MostBackedUpOutput)
	for _, name := range output {
		name = strings.TrimSuffix(name, "/")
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

// sizeOf is zero for a name that is neither a file's nor a folder's, such as a pattern.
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
