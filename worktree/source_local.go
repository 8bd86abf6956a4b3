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

// InspectPath reads what a path on this machine is: a checkout, part of one, or a bare repository.
func InspectPath(ctx context.Context, spelling string) (Source, error) {
	dir, err := state.RealPath(spelling)
	if err != nil {
		return Source{}, err
	}
	if info, err := safefs.Lstat(dir); err != nil || !info.IsDir() {
		return Source{}, fault.New(fault.Usage, "%s is not a folder", dir).Hint(spellings)
	}
	user := git.Repo{Checkout: dir, AsUser: true}
	out, err := user.Output(ctx, "rev-parse", "--path-format=absolute",
		"--is-inside-work-tree", "--show-cdup", "--git-common-dir")
	// Only the last answer may hold a newline.
	answers, inCheckout := strings.CutPrefix(out, "true\n")
	switch {
	// safe.bareRepository keeps git from entering it, and allows a fetch from it, which is all that a remote needs.
	case git.Said(err, "cannot use bare repository"):
		return pathSource(dir), nil
	case git.Said(err, "not a git repository"):
		return Source{}, fault.New(fault.NotFound, "%s is not a git repository", dir).
			Hint("run `git init` there and commit, or %s", spellings)
	case err != nil:
		return Source{}, err
	case !inCheckout:
		gitDir, err := CommonDir(ctx, user)
		return pathSource(gitDir), err
	}
	up, common, _ := strings.Cut(answers, "\n")
	top := filepath.Join(dir, up)
	source := Source{Location: top, Origin: top, Local: true, Name: filepath.Base(top), gitDir: common}
	if filepath.Base(common) == ".git" {
		source.Name = filepath.Base(filepath.Dir(common))
	}
	// A checkout has unpushed commits, so it never shares its remote's mirror.
	source.Key = FolderName(source.Name, "local:"+common)
	source.Subfolder = strings.TrimPrefix(strings.TrimPrefix(dir, top), "/")

	settings, err := user.Settings(ctx, `^remote\.(.*\.(url|promisor)|pushdefault)$|^extensions\.partialclone$`)
	for _, setting := range settings {
		if setting.Key == "remote.origin.url" {
			source.Origin = cleanOrigin(top, setting.Value)
		} else if strings.HasSuffix(setting.Key, ".promisor") || setting.Key == "extensions.partialclone" {
			source.partial = true
		}
	}
	source.Remotes = namedRemotes(source, git.Values(settings))
	return source, err
}

// CommonDir returns the git directory that a checkout shares with its linked worktrees.
func CommonDir(ctx context.Context, checkout git.Repo) (string, error) {
	return checkout.Output(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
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

// Git runs the user's git in a local source.
func (s Source) Git() git.Repo { return git.Repo{Checkout: s.Location, AsUser: true} }

// Uncommitted lists the changed, deleted and untracked paths of a local source.
func (s Source) Uncommitted(ctx context.Context) ([]string, error) {
	return ChangedPaths(ctx, s.Git(), "--untracked-files=all", "--ignore-submodules=all")
}

// ChangedSubmodules lists those of tree's submodules that have uncommitted changes in a local source.
func (s Source) ChangedSubmodules(ctx context.Context, tree *git.Tree) ([]string, error) {
	submodules := tree.Gitlinks()
	if len(submodules) == 0 {
		return nil, nil
	}
	args := append([]string{"--untracked-files=normal", "--ignore-submodules=none", "--"}, submodules...)
	return ChangedPaths(ctx, s.Git().WithEnv("GIT_LITERAL_PATHSPECS=1"), args...)
}

// ChangedPaths lists the paths that `git status` names in the user's checkout, given further arguments.
func ChangedPaths(ctx context.Context, user git.Repo, args ...string) (paths []string, err error) {
	out, err := user.Output(ctx, append([]string{"status", "--porcelain", "-z", "--no-renames"}, args...)...)
	if err != nil {
		return nil, fmt.Errorf("look for uncommitted changes in %s: %w", user.Checkout, err)
	}
	for _, entry := range git.Fields(out) {
		paths = append(paths, strings.TrimSuffix(entry[len("XY "):], "/"))
	}
	return paths, nil
}

// Tracked lists the files that git tracks in a local source and in its submodules.
func (s Source) Tracked(ctx context.Context) ([]string, error) {
	return listFiles(ctx, s, "--cached", "--recurse-submodules")
}

// Untracked lists the files of a local source that git neither tracks nor ignores.
func (s Source) Untracked(ctx context.Context) ([]string, error) {
	return listFiles(ctx, s, "--others", "--exclude-standard")
}

// Ignored lists the ignored files of a local source that match one of globs.
func (s Source) Ignored(ctx context.Context, globs []string) ([]string, error) {
	args := []string{"--others", "--ignored", "--exclude-standard", "--"}
	for _, glob := range globs {
		args = append(args, ":(glob)"+glob)
	}
	return listFiles(ctx, s, args...)
}

func listFiles(ctx context.Context, s Source, args ...string) ([]string, error) {
	out, err := s.Git().Output(ctx, append([]string{"ls-files", "-z"}, args...)...)
	return git.Fields(out), err
}
