package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/safefs"
	"foundry/state"
)

// inspectPath reads what a path on this machine is: a checkout, part of one, or
// a bare repository.
func inspectPath(ctx context.Context, spelling string) (Source, error) {
	dir, err := state.RealPath(spelling)
	if err != nil {
		return Source{}, err
	}
	if info, err := safefs.Dir(filepath.Dir(dir)).Lstat(filepath.Base(dir)); err != nil || !info.IsDir() {
		return Source{}, fault.New(fault.Usage, "%s is not a folder", dir).Hint(spellings)
	}
	user := git{checkout: dir, asUser: true}
	out, err := user.output(ctx, "rev-parse", "--path-format=absolute",
		"--is-inside-work-tree", "--show-cdup", "--git-common-dir")
	// safe.bareRepository keeps git from entering it, and allows a fetch from it, which is all that a remote needs.
	if gitSaid(err, "cannot use bare repository") {
		return pathSource(dir), nil
	}
	if gitSaid(err, "not a git repository") {
		return Source{}, fault.New(fault.NotFound, "%s is not a git repository", dir).Hint("run `git init` there and commit, or %s", spellings)
	}
	if err != nil {
		return Source{}, err
	}
	// Only the last answer may hold a newline.
	answers, inside := strings.CutPrefix(out, "true\n")
	if !inside {
		gitDir, err := user.output(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
		return pathSource(gitDir), err
	}
	up, common, _ := strings.Cut(answers, "\n")
	top := filepath.Join(dir, up)
	source := Source{Location: top, Origin: top, Local: true, Name: filepath.Base(top), gitDir: common}
	if filepath.Base(common) == ".git" {
		source.Name = filepath.Base(filepath.Dir(common))
	}
	// A checkout has unpushed commits, so it never shares its remote's mirror.
	source.Key = mirrorKey(source.Name, "local:"+common)
	source.Subfolder = strings.TrimPrefix(strings.TrimPrefix(dir, top), "/")

	settings, err := user.settings(ctx, `^remote\.(.*\.(url|promisor)|pushdefault)$|^extensions\.partialclone$`)
	if err != nil {
		return Source{}, err
	}
	if origin, ok := settings["remote.origin.url"]; ok {
		source.Origin = cleanOrigin(top, origin)
	}
	for key := range settings {
		source.partial = source.partial || strings.HasSuffix(key, ".promisor") || key == "extensions.partialclone"
	}
	source.Remotes = namedRemotes(source, settings)
	return source, nil
}

// cleanOrigin makes a checkout's origin fit to store: absolute, and with no token.
func cleanOrigin(top, origin string) string {
	if strings.HasPrefix(origin, "http://") || strings.HasPrefix(origin, "https://") {
		if clean, _, err := splitLogin(origin); err == nil {
			return clean
		}
		return top
	}
	if before, _, found := strings.Cut(origin, ":"); filepath.IsAbs(origin) || found && !strings.Contains(before, "/") {
		return origin
	}
	return filepath.Join(top, origin)
}

// settings returns the last value of each config key that matches pattern.
func (g git) settings(ctx context.Context, pattern string) (map[string]string, error) {
	out, err := g.output(ctx, "config", "--null", "--get-regexp", pattern)
	if err != nil && !exitedWith(err, 1) {
		return nil, err
	}
	settings := map[string]string{}
	for _, entry := range fields(out) {
		key, value, _ := strings.Cut(entry, "\n")
		settings[key] = value
	}
	return settings, nil
}

// Uncommitted lists the changed, deleted and untracked paths of a local source.
func (s Source) Uncommitted(ctx context.Context) ([]string, error) {
	out, err := s.user().output(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
	return s.statusPaths(out, err)
}

func (s Source) statusPaths(out string, err error) ([]string, error) {
	if err != nil {
		return nil, fmt.Errorf("look for uncommitted changes in %s: %w", s.Location, err)
	}
	var paths []string
	for _, entry := range fields(out) {
		paths = append(paths, strings.TrimSuffix(entry[len("XY "):], "/"))
	}
	return paths, nil
}

// ChangedSubmodules lists those of tree's submodules that have uncommitted changes in a local source.
func (s Source) ChangedSubmodules(ctx context.Context, tree *Tree) ([]string, error) {
	submodules := tree.gitlinks()
	if len(submodules) == 0 {
		return nil, nil
	}
	args := []string{"status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=none", "--"}
	out, err := s.user().withEnv("GIT_LITERAL_PATHSPECS=1").output(ctx, append(args, submodules...)...)
	return s.statusPaths(out, err)
}

// Tracked returns those of paths, which are absolute, that are or hold files of the checkout
// around dir. It runs no git, and finds none if it can't read the index.
func Tracked(dir string, paths []string) []string {
	var names []string
	for top := dir; len(paths) > 0 && names == nil && top != filepath.Dir(top); top = filepath.Dir(top) {
		err := safefs.In(filepath.Join(top, ".git"), func(gitDir *safefs.Root) error {
			for _, name := range stagedNames(gitDir, "index") {
				names = append(names, filepath.Join(top, name))
			}
			return nil
		})
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return state.Within(name, path) })
	})
}

// Ignored lists the ignored files of a local source that match one of globs.
func (s Source) Ignored(ctx context.Context, globs []string) ([]string, error) {
	args := []string{"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"}
	for _, glob := range globs {
		args = append(args, ":(glob)"+glob)
	}
	out, err := s.user().output(ctx, args...)
	return fields(out), err
}

func (s Source) user() git { return git{checkout: s.Location, asUser: true} }
