package files

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"foundry/internal/hostprogram"
	"foundry/state"
)

// Move is one file or folder that was put in quarantine.
type Move struct{ From, To string }

// Findings are what Quarantine saw and did.
type Findings struct {
	Moved []Move
	// Exposed are guarded files that the host replaced meanwhile, which takes their mounts away.
	Exposed []string
	// Warnings tell what git has left undone, and what to do about it.
	Warnings []string
}

func (f *Findings) warn(format string, args ...any) {
	f.Warnings = append(f.Warnings, fmt.Sprintf(format, args...))
}

// Quarantine moves the guarded paths that have come into being to the folder
// quarantine, and puts guarded symlinks back. No confined process may be left.
func (g *Guard) Quarantine(ctx context.Context, quarantine string) (Findings, error) {
	var findings Findings
	denied, deniedErr := expand(g.rules.DenyWrite)
	// The search comes first, as it restores access to the folders that the command made unreadable.
	found, err := g.find(ctx, denied, true)
	errs := []error{deniedErr, err}
	putAside := func(path string) {
		to, err := moveAway(ctx, path, filepath.Join(quarantine, path))
		if isAbsent(err) {
			return // Whoever made it outside has removed it again.
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s could run on the host, and can't be moved to quarantine: %w", path, err))
			return
		}
		findings.Moved = append(findings.Moved, Move{path, to})
	}
	for _, l := range g.links {
		if target, err := os.Readlink(l.Path); target != l.Target && !g.madeByOthers(l.Path) {
			if !isAbsent(err) {
				putAside(l.Path)
			}
			errs = append(errs, os.Symlink(l.Target, l.Path))
		}
	}
	found = slices.DeleteFunc(found, func(path string) bool { return g.known[path] })
	trees, forbidden := g.sortWorkTrees(found), slices.Concat(g.absent, denied)
	for _, path := range slices.Concat(g.absent, found, g.hooksOfWorktrees(trees.fresh)) {
		made, ok := g.madeByCommand(path)
		if !ok || g.madeByOthers(made) {
			continue
		}
		if made != path || slices.Contains(forbidden, path) || !g.mayStay(path, trees) {
			putAside(made)
		}
	}
	for _, move := range findings.Moved {
		if slices.Contains(forbidden, move.From) {
			continue
		}
		left, err := leavePlainConfig(move)
		if errs = append(errs, err); left && err == nil {
			findings.warn("%s is now a copy with only the settings that name no program", move.From)
		}
	}
	g.tellGit(&findings, trees)
	errs = append(errs, g.git.finish(ctx, &findings))
	for _, path := range slices.Sorted(maps.Keys(g.mounted)) {
		if now, err := os.Lstat(path); err == nil && !os.SameFile(now, g.mounted[path]) {
			findings.Exposed = append(findings.Exposed, path)
		}
	}
	for _, s := range g.searches {
		errs = append(errs, s.index.save())
	}
	return findings, errors.Join(errs...)
}

// madeByCommand returns what the command made to bring path into being: the path
// itself, or a symlink on the way. It is never something that the command couldn't write.
func (g *Guard) madeByCommand(path string) (string, bool) {
	if _, err := os.Lstat(path); isAbsent(err) {
		return "", false
	}
	r := state.Follow(path)
	for _, l := range r.Links {
		if g.sets.canReplace(l.Path) && !slices.Contains(g.links, l) {
			return l.Path, true
		}
	}
	if r.Info == nil || g.sets.access(r.End) != Write {
		return "", false
	}
	return r.End, slices.Contains(g.absent, path) || hasOtherNames(r.Info) || !isPlainGit(r.End, r.Info)
}

// moveAway first renames path in place, so that nothing runs it. It keeps that name if it can't be moved.
func moveAway(ctx context.Context, path, to string) (string, error) {
	// The command may have taken away the right to do this.
	for _, dir := range []string{filepath.Dir(path), path} {
		if info, err := os.Lstat(dir); err == nil && info.IsDir() && info.Mode()&0o700 != 0o700 {
			if err := os.Chmod(dir, info.Mode()|0o700); err != nil {
				return "", err
			}
		}
	}
	aside := filepath.Join(filepath.Dir(path), "quarantined-"+rand.Text()[:8])
	if err := os.Rename(path, aside); err != nil {
		return "", err
	}
	if _, err := os.Lstat(to); !errors.Is(err, fs.ErrNotExist) {
		to += "." + filepath.Base(aside)
	}
	if moveFile(ctx, aside, to) != nil {
		to = aside
	}
	return to, nil
}

func moveFile(ctx context.Context, from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	err := os.Rename(from, to)
	if errors.Is(err, syscall.EXDEV) {
		// mv carries symlinks, modes and special files between file systems.
		return hostprogram.Command(ctx, os.Environ(), "/bin/mv", "--", from, to).Run()
	}
	return err
}
