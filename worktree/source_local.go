package worktree

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
)

// InspectPath reads what a path on this machine is: a checkout, part of one, or
// a bare repository.
func InspectPath(ctx context.Context, spelling string) (Source, error) {
	dir, err := state.RealPath(spelling)
	if err != nil {
		return Source{}, err
	}
	if info, err := safefs.Dir(filepath.Dir(dir)).Lstat(filepath.Base(dir)); err != nil || !info.IsDir() {
		return Source{}, fault.New(fault.Usage, "%s is not a folder", dir).Hint(spellings)
	}
	user := git.Repo{Checkout: dir, AsUser: true}
	out, err := user.Output(ctx, "rev-parse", "--path-format=absolute",
		"--is-inside-work-tree", "--show-cdup", "--git-common-dir")
	// safe.bareRepository keeps git from entering it, and allows a fetch from it, which is all that a remote needs.
	if git.GitSaid(err, "cannot use bare repository") {
		return pathSource(dir), nil
	}
	if git.GitSaid(err, "not a git repository") {
		return Source{}, fault.New(fault.NotFound, "%s is not a git repository", dir).Hint("run `git init` there and commit, or %s", spellings)
	}
	if err != nil {
		return Source{}, err
	}
	// Only the last answer may hold a newline.
	answers, inside := strings.CutPrefix(out, "true\n")
	if !inside {
		gitDir, err := user.Output(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
		return pathSource(gitDir), err
	}
	up, common, _ := strings.Cut(answers, "\n")
	top := filepath.Join(dir, up)
	source := Source{Location: top, Origin: top, Local: true, Name: filepath.Base(top), gitDir: common}
	if filepath.Base(common) == ".git" {
		source.Name = filepath.Base(filepath.Dir(common))
	}
	// A checkout has unpushed commits, so it never shares its remote's mirror.
	source.Key = MirrorKey(source.Name, "local:"+common)
	source.Subfolder = strings.TrimPrefix(strings.TrimPrefix(dir, top), "/")

	settings, err := user.Settings(ctx, `^remote\.(.*\.(url|promisor)|pushdefault)$|^extensions\.partialclone$`)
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

// Uncommitted lists the changed, deleted and untracked paths of a local source.
func (s Source) Uncommitted(ctx context.Context) ([]string, error) {
	out, err := s.User().Output(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
	return s.statusPaths(out, err)
}

func (s Source) statusPaths(out string, err error) ([]string, error) {
	if err != nil {
		return nil, fmt.Errorf("look for uncommitted changes in %s: %w", s.Location, err)
	}
	var paths []string
	for _, entry := range git.Fields(out) {
		paths = append(paths, strings.TrimSuffix(entry[len("XY "):], "/"))
	}
	return paths, nil
}

// ChangedSubmodules lists those of tree's submodules that have uncommitted changes in a local source.
func (s Source) ChangedSubmodules(ctx context.Context, tree *git.Tree) ([]string, error) {
	submodules := tree.Gitlinks()
	if len(submodules) == 0 {
		return nil, nil
	}
	args := []string{"status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=none", "--"}
	out, err := s.User().WithEnv("GIT_LITERAL_PATHSPECS=1").Output(ctx, append(args, submodules...)...)
	return s.statusPaths(out, err)
}

// Ignored lists the ignored files of a local source that match one of globs.
func (s Source) Ignored(ctx context.Context, globs []string) ([]string, error) {
	args := []string{"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"}
	for _, glob := range globs {
		args = append(args, ":(glob)"+glob)
	}
	out, err := s.User().Output(ctx, args...)
	return git.Fields(out), err
}

func (s Source) User() git.Repo { return git.Repo{Checkout: s.Location, AsUser: true} }

// Tracked lists the files that git tracks in a local source and in its submodules.
func (s Source) Tracked(ctx context.Context) ([]string, error) {
	out, err := s.User().Output(ctx, "ls-files", "-z", "--cached", "--recurse-submodules")
	return git.Fields(out), err
}

// Untracked lists the files of a local source that git neither tracks nor ignores.
func (s Source) Untracked(ctx context.Context) ([]string, error) {
	out, err := s.User().Output(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	return git.Fields(out), err
}
