package files

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"

	"foundry/internal/cmdrule"
	"foundry/internal/parse"
	"foundry/state"
)

// maxConfigs bounds the files that one repository's settings include.
const maxConfigs = 100

// GitSettings are those that hold in every repository.
type GitSettings struct {
	// Home is what ~ stands for.
	Home  string
	Files []string
}

// UserGitSettings names the system's and the user's config files.
func UserGitSettings(home string, getenv func(string) string) GitSettings {
	files := []string{
		"/etc/gitconfig", getenv("GIT_CONFIG_SYSTEM"), getenv("GIT_CONFIG_GLOBAL"), filepath.Join(home, ".gitconfig"),
		filepath.Join(cmp.Or(getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", "config"),
	}
	return GitSettings{home, slices.DeleteFunc(files, func(file string) bool { return !filepath.IsAbs(file) })}
}

// protectHooks guards what git's settings name, for each repository in and around the writable folders.
func (g *Guard) protectHooks(found []string) {
	tops := workTreesAround(g.dir)
	for root := range g.sets.writable {
		if root != g.dir {
			tops = append(tops, workTreesAround(root)...)
		}
	}
	tops = append(tops, workTreesOf(found)...)
	shared := g.hooksIn(g.rules.Git.Files...)
	g.protectNamed("", shared)
	for _, top := range slices.Compact(slices.Sorted(slices.Values(tops))) {
		gitDir := gitDirOf(top)
		configs := []string{filepath.Join(commonDirOf(gitDir), "config"), filepath.Join(gitDir, "config.worktree")}
		g.protectNamed(top, slices.Concat(shared, g.hooksIn(configs...)))
	}
}

// hooksOfWorktrees lists what the user's settings name in those of tops that are worktrees of the user's repositories.
func (g *Guard) hooksOfWorktrees(tops []string) (paths []string) {
	for _, top := range tops {
		config := filepath.Join(commonDirOf(gitDirOf(top)), "config")
		if !g.known[config] {
			continue
		}
		for _, named := range g.hooksIn(append(slices.Clip(g.rules.Git.Files), config)...) {
			if path := g.rules.Git.path(top, named); path != top && state.Within(path, top) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// protectNamed guards the paths that a config names. Relative ones start at dir, or are skipped without one.
func (g *Guard) protectNamed(dir string, paths []string) {
	for _, path := range paths {
		if path = g.rules.Git.path(dir, path); filepath.IsAbs(path) {
			g.protect(path)
		}
	}
}

// path is the one that a config means by its spelling, or "".
func (s GitSettings) path(dir, path string) string {
	rest, inHome := strings.CutPrefix(path, "~/")
	switch {
	case inHome:
		return filepath.Join(s.Home, rest)
	case path == "" || path[0] == '~':
		return ""
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// hooksIn lists the hooks that config files name, and the files that they include, whatever the condition.
func (g *Guard) hooksIn(configs ...string) (paths []string) {
	configs = slices.Clip(configs)
	for i := 0; i < len(configs); i++ {
		config := configs[i]
		if i == maxConfigs {
			g.Unread = append(g.Unread, config)
			break
		}
		data := parse.Decode(smallFile(g.resolver.Follow(config).End))
		var settings gitconfig.Config
		if gitconfig.NewDecoder(bytes.NewReader(data)).Decode(&settings) != nil && !slices.Contains(g.Unread, config) {
			g.Unread = append(g.Unread, config)
		}
		core := settings.Section("core")
		paths = append(paths, core.OptionAll("hooksPath")...)
		commands, includes := core.OptionAll("fsmonitor"), settings.Section("include").OptionAll("path")
		for _, hook := range settings.Section("hook").Subsections {
			commands = append(commands, hook.OptionAll("command")...)
		}
		for _, command := range commands {
			// Git runs a hook at the top of the work tree.
			command = strings.ReplaceAll(command, "$(git rev-parse --show-toplevel)", ".")
			command = strings.NewReplacer("$HOME/", "~/", "${HOME}/", "~/").Replace(command)
			paths = append(paths, cmdrule.ProgramFiles(command)...)
		}
		for _, condition := range settings.Section("includeIf").Subsections {
			includes = append(includes, condition.OptionAll("path")...)
		}
		for _, include := range includes {
			include = g.rules.Git.path(filepath.Dir(config), include)
			if filepath.IsAbs(include) && !slices.Contains(configs, include) {
				configs, paths = append(configs, include), append(paths, include)
			}
		}
	}
	return paths
}
