package files

// RepositoryPaths returns the work tree that dir lies in and its git directories, or nothing outside a repository.
func RepositoryPaths(dir string) []string {
	tops := workTreesAround(dir)
	if len(tops) == 0 {
		return nil
	}
	gitDir := gitDirOf(tops[0])
	return []string{tops[0], gitDir, commonDirOf(gitDir)}
}
