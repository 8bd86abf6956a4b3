package files

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"foundry/state"
)

func isGitFile(path string) bool { return strings.EqualFold(filepath.Base(path), ".git") }

func holds(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// workTreesAround lists dir and the folders above it that have a .git.
func workTreesAround(dir string) (tops []string) {
	for ; ; dir = filepath.Dir(dir) {
		if holds(dir, ".git") {
			tops = append(tops, dir)
		}
		if dir == "/" {
			return tops
		}
	}
}

// linkIn follows the path that a file such as .git or commondir holds after prefix.
func linkIn(file, prefix string) (state.Route, bool) {
	target, ok := strings.CutPrefix(strings.TrimRight(string(smallFile(file)), "\r\n"), prefix)
	if !ok || target == "" {
		return state.Route{}, false
	}
	return state.Follow(joinUncleaned(filepath.Dir(file), target)), true
}

// joinUncleaned is not filepath.Join, which would drop a symlink that stands before "..".
func joinUncleaned(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// gitDirOf returns the git directory of a work tree.
func gitDirOf(top string) string {
	dotGit := state.Follow(filepath.Join(top, ".git")).End
	if r, ok := linkIn(dotGit, "gitdir: "); ok {
		return r.End
	}
	return dotGit
}

// commonDirOf returns the directory that holds a git directory's config and hooks.
func commonDirOf(gitDir string) string {
	if r, ok := linkIn(filepath.Join(gitDir, "commondir"), ""); ok {
		return r.End
	}
	return gitDir
}

// controlFilesOf lists those that exist in a work tree's git directories.
func controlFilesOf(top string) (paths []string) {
	gitDir := gitDirOf(top)
	for _, dir := range slices.Compact([]string{gitDir, commonDirOf(gitDir)}) {
		// A link to any other folder must not make its config pass for git's.
		if !holds(dir, "HEAD") && !holds(dir, "objects") {
			continue
		}
		for _, name := range gitControlFiles {
			if holds(dir, name) {
				paths = append(paths, filepath.Join(dir, name))
			}
		}
	}
	return paths
}

// isPlainGit reports whether name is just as git writes it for a new repository,
// worktree or submodule, with nothing in it that runs. What a link leads to is judged by itself.
func isPlainGit(name string, info fs.FileInfo) bool {
	dir := filepath.Dir(name)
	switch filepath.Base(name) {
	case "hooks":
		entries, err := os.ReadDir(name)
		return info.IsDir() && err == nil &&
			!slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.HasSuffix(e.Name(), ".sample") })
	case "config", "config.worktree":
		config := smallFile(name)
		return len(config) > 0 && bytes.Equal(plainLines(config), config) && !movesWorkTree(name, config)
	case "commondir":
		common := filepath.Dir(filepath.Dir(dir))
		return string(smallFile(name)) == "../..\n" && filepath.Base(filepath.Dir(dir)) == "worktrees" &&
			looksLikeGitDir(common)
	case ".git":
		r, ok := linkIn(name, "gitdir: ")
		if !ok || len(r.Links) > 0 || !looksLikeGitDir(r.End) {
			return false
		}
		if back, ok := linkIn(filepath.Join(r.End, "gitdir"), ""); ok {
			return back.End == name
		}
		config := filepath.Join(r.End, "config")
		top, named := namedWorkTree(config, smallFile(config))
		return named && top == dir
	}
	return false
}

func looksLikeGitDir(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && isGitDir(dir, entries)
}

// movesWorkTree reports whether a config names a work tree that doesn't lead back to it.
func movesWorkTree(config string, content []byte) bool {
	top, named := namedWorkTree(config, content)
	return named && gitDirOf(top) != filepath.Dir(config)
}

// namedWorkTree returns where a submodule's config says that its files lie. The last value counts.
func namedWorkTree(config string, content []byte) (top string, named bool) {
	values := regexp.MustCompile(`(?m)^\tworktree = (.*)$`).FindAllSubmatch(content, -1)
	if len(values) == 0 {
		return "", false
	}
	r := state.Follow(joinUncleaned(filepath.Dir(config), string(values[len(values)-1][1])))
	if len(r.Links) > 0 {
		return "/", true
	}
	return r.End, true
}
