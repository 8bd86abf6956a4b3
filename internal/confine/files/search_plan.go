package files

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"foundry/internal/risky"
	"foundry/state"
)

// planSearches covers the writable folders, and in any case the command's own.
func (g *Guard) planSearches(cacheDir string) {
	g.cacheDir = cacheDir
	unsearched, foreign := pathSet{}, pathSet{}
	for _, path := range g.rules.Unsearched {
		if r := g.resolver.Follow(path); r.Info != nil && r.End != g.dir && g.canStageGitlink(r.End) {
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

// find adds the guarded paths to the denied ones. They need not exist.
func (g *Guard) find(ctx context.Context, denied []string, after bool) ([]string, error) {
	found, err := expand(g.rules.Guarded)
	if err != nil {
		return nil, err
	}
	found = slices.Concat(denied, found)
	for _, s := range g.searches {
		more, err := s.run(ctx, after)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	if found, err = g.findInLifted(ctx, found, after); err != nil {
		return nil, err
	}
	// A .git file may name a directory that no search enters.
	for _, path := range found {
		if isGitFile(path) {
			found = append(found, controlFilesOf(filepath.Dir(path))...)
		}
	}
	return found, nil
}

const maxGitConfig = 1 << 20

// names matches the files and folders that the host would run, at any depth.
type names struct {
	whole    map[string]bool
	suffixes []string
}

var guardedNames = sync.OnceValue(func() names {
	n := names{whole: map[string]bool{}}
	for _, rule := range risky.SettingsRules() {
		name := strings.ToLower(path.Base(strings.TrimSuffix(rule.Pattern, "/**")))
		if suffix, ok := strings.CutPrefix(name, "*"); ok {
			n.suffixes = append(n.suffixes, suffix)
		} else {
			n.whole[name] = true
		}
	}
	return n
})

func (n names) has(lower string) bool {
	ends := func(suffix string) bool { return strings.HasSuffix(lower, suffix) }
	return n.whole[lower] || slices.ContainsFunc(n.suffixes, ends)
}

// isGitDir recognises a git directory as git does, whatever its name.
func isGitDir(dir string, entries []fs.DirEntry) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), name) })
	}
	// The directory that worktrees share works without a HEAD.
	return isGitFile(dir) || has("HEAD") && has("commondir") ||
		(has("HEAD") || has("worktrees")) && has("objects") && has("refs")
}

// gitControlFiles names what, in a git directory, makes git run a program or read other settings.
var gitControlFiles = []string{"commondir", "config", "config.worktree", "hooks"}

func isGitData(lower string) bool {
	return slices.Contains([]string{"objects", "refs", "logs", "lfs", "rr-cache"}, lower)
}

// installed names the folders of installed packages, which are full of other projects' settings.
var installed = []string{"node_modules", "site-packages"}

// symlinksIn lists those in a guarded folder, such as one of hooks: the host runs what they lead to.
func symlinksIn(dir string) (paths []string) {
	// What can't be listed refers to nothing that the user's tools could find.
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink != 0 {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// smallFile returns the content of a regular file, or nil.
func smallFile(name string) []byte {
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() || info.Size() > maxGitConfig {
		return nil
	}
	data, err := os.ReadFile(filepath.Clean(name))
	if err != nil {
		return nil
	}
	return data
}
