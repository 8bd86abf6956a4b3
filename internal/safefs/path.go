package safefs

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
)

// The functions here take paths in folders that only the host writes, such as a mirror's.

// ParentOf returns the folder that holds path, and its name there.
func ParentOf(path string) (Dir, string) {
	return Dir(filepath.Dir(path)), filepath.Base(path)
}

func IsMissing(path string) bool {
	parent, name := ParentOf(path)
	return !parent.Exists(name)
}

func RenameFile(from, to string) error {
	parent, name := ParentOf(from)
	newParent, newName := ParentOf(to)
	return parent.Rename(name, newParent, newName)
}

func WriteNew(path, content string) error {
	parent, name := ParentOf(path)
	if err := parent.Make(0o755); err != nil {
		return err
	}
	return parent.WriteFile(name, []byte(content), 0o644)
}

func RemoveIfPresent(path string) error {
	parent, name := ParentOf(path)
	return UnlessMissing(parent.Remove(name))
}

func UnlessMissing(err error) error { return OnlyIf(!errors.Is(err, fs.ErrNotExist), err) }

func NameSome(paths []string) string {
	const most = 10
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:most], ", "), len(paths)-most)
	}
	return strings.Join(paths, ", ")
}

func OnlyIf(condition bool, err error) error {
	if condition {
		return err
	}
	return nil
}

// RemoveFiles removes, in order, those of the files and folders that exist.
func RemoveFiles(dir Dir, names ...string) error {
	err := In(string(dir), func(root *Root) error {
		for _, name := range names {
			if err := root.RemoveAll(name); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
