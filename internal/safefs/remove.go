package safefs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"
)

// RemoveAll removes dir, read-only folders included. A missing dir is no error.
func RemoveAll(dir string) error {
	if info, err := os.Lstat(dir); err == nil && info.IsDir() {
		if err := In(dir, removeBranches); err != nil && !errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("remove %s: %w", dir, err)
		}
	}
	err := os.RemoveAll(dir)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	err = In(filepath.Dir(dir), func(parent *Root) error { return unlock(parent.dir, filepath.Base(dir)) })
	if err != nil {
		return fmt.Errorf("remove %s: %w", dir, err)
	}
	return os.RemoveAll(dir)
}

// removeBranches removes a tree's upper branches side by side.
// Removal mostly waits for the disk, so this is several times quicker.
func removeBranches(tree *Root) error {
	root := tree.dir
	var group errgroup.Group
	group.SetLimit(16)
	tops, err := fs.ReadDir(root.FS(), ".")
	for _, top := range tops {
		// fs.FS takes only UTF-8. Whatever is passed over here goes with the rest.
		if !top.IsDir() || !utf8.ValidString(top.Name()) {
			continue
		}
		branches, unread := fs.ReadDir(root.FS(), top.Name())
		err = errors.Join(err, unread)
		if slices.ContainsFunc(branches, fs.DirEntry.IsDir) {
			for _, branch := range branches {
				group.Go(func() error { return root.RemoveAll(top.Name() + "/" + branch.Name()) })
			}
		} else {
			group.Go(func() error { return root.RemoveAll(top.Name()) })
		}
	}
	return errors.Join(err, group.Wait())
}

func unlock(parent *os.Root, name string) error {
	if err := parent.Chmod(name, 0o700); err != nil {
		return err
	}
	inside, err := parent.OpenRoot(name)
	if err != nil {
		return err
	}
	entries, err := fs.ReadDir(inside.FS(), ".")
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, unlock(inside, entry.Name()))
		}
	}
	return errors.Join(err, inside.Close())
}
