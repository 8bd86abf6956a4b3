package files

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"foundry/state"
)

// planSearches covers the writable folders, and in any case the command's own.
func (g *Guard) planSearches(cacheDir string) {
	unsearched, foreign := pathSet{}, pathSet{}
	for _, path := range g.rules.Unsearched {
		if r := state.Follow(path); r.End != g.dir && g.canStageGitlink(r.End) {
			foreign.add(r)
		} else {
			unsearched.add(r)
		}
	}
	if g.sets.access(g.dir) == Write {
		g.searches = append(g.searches, newSearch(g.dir, cacheDir, foreign, unsearched, g.sets.hidden))
	}
	either := maps.Clone(unsearched)
	maps.Copy(either, foreign)
	for _, root := range slices.Sorted(maps.Keys(g.sets.writable)) {
		if _, listed := unsearched[root]; !listed && g.sets.access(root) == Write && !g.searched(root, either) {
			g.searches = append(g.searches, newSearch(root, cacheDir, foreign, unsearched, g.sets.hidden))
		}
	}
}

// canStageGitlink reports whether dir lies in a work tree whose index the command can write.
func (g *Guard) canStageGitlink(dir string) bool {
	return slices.ContainsFunc(workTreesAround(filepath.Dir(dir)), func(top string) bool {
		return g.sets.access(gitDirOf(top)) == Write
	})
}

// searched reports whether the search of an outer folder enters root.
func (g *Guard) searched(root string, unsearched pathSet) bool {
	return slices.ContainsFunc(g.searches, func(s *search) bool {
		return state.Within(root, s.root) && max(unsearched.nearest(root), g.sets.hidden.nearest(root)) <= len(s.root)
	})
}

// find lists the paths that must not be written, whether or not they exist.
func (g *Guard) find(ctx context.Context, after bool) ([]string, error) {
	found, err := expand(g.rules.DenyWrite)
	if err != nil {
		return nil, err
	}
	for _, s := range g.searches {
		more, err := s.run(ctx, after)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	// A .git file may name a directory that no search enters.
	for _, path := range found {
		if isGitFile(path) {
			found = append(found, controlFilesOf(filepath.Dir(path))...)
		}
	}
	return found, nil
}
