package files

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"

	"foundry/internal/risky"
)

const maxGitConfig = 1 << 20

// names tells the files and folders that the host would run, at any depth.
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
	return n.whole[lower] || slices.ContainsFunc(n.suffixes, func(suffix string) bool { return strings.HasSuffix(lower, suffix) })
}

// isGitDir recognises a git directory as git does, whatever its name.
func isGitDir(dir string, entries []fs.DirEntry) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), name) })
	}
	return strings.EqualFold(filepath.Base(dir), ".git") || has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

// steersGit names what, in a git directory, makes git run a program or read other settings.
func steersGit(lower string) bool {
	return slices.Contains([]string{"config", "config.worktree", "hooks", "commondir"}, lower)
}

func isGitData(lower string) bool {
	return slices.Contains([]string{"objects", "refs", "logs", "lfs", "rr-cache"}, lower)
}

// isInstalled names the folders of installed packages, which are large, and full of other projects' settings.
func isInstalled(lower string) bool { return lower == "node_modules" || lower == "site-packages" }

// referredTo lists the paths that a guarded one leads the host to: the symlinks
// in a folder of hooks, and the hooks and includes that a git config names.
func referredTo(r route) []string {
	var paths []string
	if r.info.IsDir() {
		// What can't be listed refers to nothing that the user's tools could find.
		entries, _ := os.ReadDir(r.end)
		for _, entry := range entries {
			if entry.Type()&fs.ModeSymlink != 0 {
				paths = append(paths, filepath.Join(r.end, entry.Name()))
			}
		}
		return paths
	}
	gitDir := filepath.Dir(r.end)
	var settings gitconfig.Config
	if filepath.Base(gitDir) != ".git" || gitconfig.NewDecoder(bytes.NewReader(smallFile(r.end))).Decode(&settings) != nil {
		return nil
	}
	add := func(dir string, values []string) {
		for _, value := range values {
			if filepath.IsAbs(value) {
				paths = append(paths, filepath.Clean(value))
			} else if value != "" && value[0] != '~' {
				paths = append(paths, filepath.Join(dir, value))
			}
		}
	}
	add(filepath.Dir(gitDir), settings.Section("core").OptionAll("hooksPath"))
	add(gitDir, settings.Section("include").OptionAll("path"))
	for _, condition := range settings.Section("includeIf").Subsections {
		add(gitDir, condition.OptionAll("path"))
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

// isPlainGit reports whether name is a config or a folder of hooks as `git init`
// and `git clone` leave them, with nothing in it that runs.
func isPlainGit(name string, info fs.FileInfo) bool {
	switch filepath.Base(name) {
	case "hooks":
		if !info.IsDir() {
			return false
		}
		entries, err := os.ReadDir(name)
		return err == nil && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.HasSuffix(e.Name(), ".sample") })
	case "config":
		section := func(header, keys string) string {
			return `\[` + header + `\]\n(\t(` + keys + `) = [\w+/.]([\w@/.+*~ -]|:[\w/])*\n)*`
		}
		return regexp.MustCompile(`\A(` + strings.Join([]string{
			section(`core`, `repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks`),
			section(`(remote|branch) "[\w./-]+"`, `url|fetch|remote|merge`),
			section(`user`, `name|email`),
		}, "|") + `)+\z`).Match(smallFile(name))
	}
	return false
}
