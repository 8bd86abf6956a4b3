package worktree

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
)

// HostGitPaths lists the files and folders on this machine that git obeys when it works with the source. Whoever can
// write one can make it run a program. Some may not exist.
func (s Source) HostGitPaths(ctx context.Context) ([]string, error) {
	var paths []string
	for _, repo := range []string{s.Location, s.Origin} {
		if !filepath.IsAbs(repo) {
			continue
		}
		paths = append(paths, filepath.Join(repo, ".git"))
		switch dir := safefs.Dir(repo); {
		case dir.Exists(".git"):
			user := git.Repo{Checkout: repo, AsUser: true}
			common, err := CommonDir(ctx, user)
			if git.Said(err, "not a git repository") {
				continue
			} else if err != nil {
				return nil, err
			}
			files, err := configFiles(ctx, user)
			if err != nil {
				return nil, err
			}
			paths = append(append(paths, common), files...)
		case dir.Exists("objects"):
			paths = append(paths, repo)
		}
	}
	return paths, nil
}

// UserConfigPaths lists where the user's git looks for settings, whether or not there are any yet.
func UserConfigPaths(ctx context.Context) ([]string, error) {
	home, err := state.UserHome(os.Getenv)
	if err != nil {
		return nil, err
	}
	paths, err := configFiles(ctx, git.Repo{AsUser: true})
	for _, path := range []string{
		filepath.Join(home, ".gitconfig"), filepath.Join(home, ".config/git/config"), "/etc/gitconfig",
		os.Getenv("GIT_CONFIG_GLOBAL"), os.Getenv("GIT_CONFIG_SYSTEM"),
		filepath.Join(os.Getenv("XDG_CONFIG_HOME"), "git/config"),
	} {
		if filepath.IsAbs(path) && path != os.DevNull {
			paths = append(paths, path)
		}
	}
	return paths, err
}

// configFiles lists the files that g takes settings from, and those that they would include.
func configFiles(ctx context.Context, g git.Repo) ([]string, error) {
	home, err := state.UserHome(os.Getenv)
	if err != nil {
		return nil, err
	}
	out, err := g.Output(ctx, "config", "--list", "--show-origin", "-z")
	var files []string
	for entries := git.Fields(out); len(entries) >= 2; entries = entries[2:] {
		file, isFile := strings.CutPrefix(entries[0], "file:")
		if !isFile {
			continue
		}
		file = resolveFrom(g.Checkout, home, file)
		files = append(files, file)
		key, value, _ := strings.Cut(entries[1], "\n")
		if key == "include.path" || strings.HasPrefix(key, "includeif.") && strings.HasSuffix(key, ".path") {
			files = append(files, resolveFrom(filepath.Dir(file), home, value))
		}
	}
	return files, err
}

func resolveFrom(dir, home, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join("/", dir, path)
}
