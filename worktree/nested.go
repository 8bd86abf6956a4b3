package worktree

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
)

// NestedRepositories lists the folders of the worktree in which git would obey
// a config that the sandbox can write: checkouts, and bare repositories.
func (c Checkout) NestedRepositories(ctx context.Context) ([]string, error) {
	var found []string
	top := c.Dir()
	// WalkDir follows no symlink and opens only folders, and needs no lstat for a file.
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, unreadable error) error {
		if unreadable != nil {
			return fs.SkipDir // as the user's git would have to
		}
		dir := filepath.Dir(path)
		if dir != top && path != top && (entry.Name() == ".git" || entry.Name() == "HEAD" && isBare(dir)) {
			found = append(found, dir[len(top)+1:])
		}
		if entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return context.Cause(ctx)
	})
	return found, err
}

func isBare(dir string) bool {
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}
	return has("commondir") || has("objects") && has("refs")
}
