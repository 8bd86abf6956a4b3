package files

import (
	"os"
	"path/filepath"

	"foundry/internal/fault"
)

// Repository is all that git writes for one work tree. Its paths have no symlinks.
type Repository struct {
	// Top is the work tree, and CommonDir the git directory, which holds a linked worktree's own.
	Top, CommonDir string
}

// FindRepository returns the repository around dir. It follows a .git file only to a git directory that leads back,
// since whoever wrote the file could name any other repository.
func FindRepository(dir string) (Repository, error) {
	tops := workTreesAround(dir)
	if len(tops) == 0 {
		return Repository{}, fault.New(fault.Usage, "%s is not in a git repository", dir).Hint("leave out --repo")
	}
	dotGit, gitDir := filepath.Join(tops[0], ".git"), gitDirOf(tops[0])
	info, err := os.Lstat(dotGit)
	if err != nil {
		return Repository{}, err
	}
	common := commonDirOf(gitDir)
	if !info.IsDir() && !isPlainGit(dotGit, info) ||
		common != gitDir && (info.IsDir() || filepath.Dir(gitDir) != filepath.Join(common, "worktrees")) {
		return Repository{}, fault.New(fault.Refused, "%s leads to %s, which doesn't lead back", dotGit, common).
			Hint("if that is its git directory, run `git worktree repair`, or name both folders with --allow-write")
	}
	return Repository{tops[0], common}, nil
}

// RepositoryPaths returns the work tree that dir lies in and its git directories, or nothing outside a repository.
func RepositoryPaths(dir string) []string {
	tops := workTreesAround(dir)
	if len(tops) == 0 {
		return nil
	}
	gitDir := gitDirOf(tops[0])
	return []string{tops[0], gitDir, commonDirOf(gitDir)}
}
