package files

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/risky"
)

const maxGitConfig = 1 << 20

// names matches the files and folders that the host would run, at any depth.
type names struct {
	whole    map[string]bool
	suffixes []string
}

func guardedNames() names {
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
}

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
