package gitindex

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"foundry/internal/safefs"
	"foundry/state"
)

// Tracked returns those of paths, which are absolute, that are or hold files of the checkout around dir. It finds none
// if it can't read the index.
func Tracked(dir string, paths []string) []string {
	var names []string
	for top := dir; len(paths) > 0 && top != filepath.Dir(top); top = filepath.Dir(top) {
		err := safefs.In(filepath.Join(top, ".git"), func(gitDir *safefs.Root) error {
			return EachName(gitDir, "index", func(name string) error {
				names = append(names, filepath.Join(top, name))
				return nil
			})
		})
		if err == nil {
			break
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil
		}
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return state.Within(name, path) })
	})
}
