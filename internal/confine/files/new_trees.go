package files

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"foundry/internal/gitindex"
	"foundry/internal/safefs"
	"foundry/state"
)

// workTreesOf lists the work trees whose .git, or whose git directory's files, are among paths.
func workTreesOf(paths []string) (tops []string) {
	for _, path := range paths {
		if dir := filepath.Dir(path); isGitFile(path) {
			tops = append(tops, dir)
		} else if isGitFile(dir) {
			tops = append(tops, filepath.Dir(dir))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(tops)))
}

// workTrees are those that matter to a quarantine.
type workTrees struct {
	// old ones were there before the command, and fresh ones are its clones and worktrees.
	old, fresh []string
}

// sortWorkTrees takes the guarded paths that are new.
func (g *Guard) sortWorkTrees(found []string) (trees workTrees) {
	trees.old = workTreesOf(slices.Collect(maps.Keys(g.known)))
	trees.fresh = slices.DeleteFunc(workTreesOf(found), func(top string) bool {
		return slices.Contains(trees.old, top) || belongsToOuterTree(top)
	})
	trees.old = append(trees.old, workTreesAround(g.dir)...)
	return trees
}

// belongsToOuterTree tells a `git init` among another repository's files from a clone.
func belongsToOuterTree(top string) bool {
	return slices.ContainsFunc(workTreesAround(filepath.Dir(top)), func(outer string) bool {
		entries, err := tracked(outer, top)
		return err != nil || slices.ContainsFunc(entries, func(e gitindex.Entry) bool {
			return filepath.Join(outer, e.Name) != top
		})
	})
}

// tracked lists what a work tree's index has at or below any of paths.
func tracked(top string, paths ...string) (entries []gitindex.Entry, err error) {
	const most = 10_000
	err = safefs.In(gitDirOf(top), func(gitDir *safefs.Root) error {
		return gitindex.Each(gitDir, "index", func(e gitindex.Entry) error {
			if len(entries) < most && withinAny(filepath.Join(top, e.Name), paths) {
				entries = append(entries, e)
			}
			return nil
		})
	})
	return entries, err
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return state.Within(path, dir) })
}

// workTreeOf returns the innermost work tree that holds path, or "".
func workTreeOf(path string) string { return append(workTreesAround(filepath.Dir(path)), "")[0] }

// mayStay reports whether each file of a new guarded path is lifted, or harmless in a fresh work tree.
func (g *Guard) mayStay(path string, trees workTrees) bool {
	top, stays := workTreeOf(path), false
	// Even a copy of the user's own config could name programs that the command has written.
	fresh := slices.Contains(trees.fresh, top) && !controlsGit(path)
	// A folder that can't be read doesn't stay.
	err := filepath.WalkDir(path, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case g.sets.lifted.nearest(file) >= len(path):
			if stays = true; entry != nil && entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		case err != nil || entry.IsDir():
			return err
		}
		info, err := entry.Info()
		if stays = err == nil && fresh && g.isHarmless(file, info, top, trees.old); !stays {
			return fs.SkipAll
		}
		return nil
	})
	return stays && err == nil
}

func controlsGit(path string) bool {
	dir, name := filepath.Dir(path), strings.ToLower(filepath.Base(path))
	return isGitFile(path) ||
		slices.Contains(gitControlFiles, name) && (isGitFile(dir) || holds(dir, "HEAD") || holds(dir, "objects"))
}

// isHarmless holds for the two files that git takes from any clone, unless they choose a program,
// and for a copy of a guarded file that the user has at the same place in another work tree.
func (g *Guard) isHarmless(file string, info fs.FileInfo, top string, others []string) bool {
	if !info.Mode().IsRegular() || hasOtherNames(info) {
		return false
	}
	content := smallFile(file)
	// Git takes no command from .gitmodules. An attribute can pick any of the drivers that the user has set up.
	picksDriver := regexp.MustCompile(`(filter|diff|merge)=`).Match
	if info.Name() == ".gitmodules" || info.Name() == ".gitattributes" && content != nil && !picksDriver(content) {
		return true
	}
	return content != nil && slices.ContainsFunc(others, func(other string) bool {
		r := state.Follow(filepath.Join(other, strings.TrimPrefix(file, top)))
		return r.Info != nil && len(r.Links) == 0 && g.sets.access(r.End) == Read &&
			info.Mode()&^r.Info.Mode()&0o100 == 0 && bytes.Equal(content, smallFile(r.End))
	})
}

// hasOtherNames reports whether a later command could write a file through a hard link, past its guard.
func hasOtherNames(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return !info.IsDir() && (!ok || stat.Nlink > 1)
}

// tellGit keeps the moved files of a fresh work tree from counting as deleted. It warns of any others that git tracks.
func (g *Guard) tellGit(findings *Findings, trees workTrees) {
	moved := map[string][]string{}
	for _, move := range findings.Moved {
		if top := workTreeOf(move.From); top != "" && !holds(filepath.Split(move.From)) {
			moved[top] = append(moved[top], move.From)
		}
	}
	for _, top := range slices.Sorted(maps.Keys(moved)) {
		entries, err := tracked(top, moved[top]...)
		if err == nil && len(entries) == 0 {
			continue
		}
		if err == nil && slices.Contains(trees.fresh, top) && g.sets.access(gitDirOf(top)) == Write {
			if err = setSkipWorktree(top, moved[top], true); err == nil {
				continue
			}
		}
		findings.warn("the checkout in %s is left halfway: git counts the files in quarantine as deleted, "+
			"until you put them back%s", top, because(err))
	}
}

func because(err error) string {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return " (" + err.Error() + ")"
}
