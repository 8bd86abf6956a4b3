package worktree

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"foundry/internal/safefs"
)

// The functions here take paths in folders that only the host writes, such as a mirror's.

// parentOf returns the folder that holds path, and its name there.
func parentOf(path string) (safefs.Dir, string) {
	return safefs.Dir(filepath.Dir(path)), filepath.Base(path)
}

func isMissing(path string) bool {
	parent, name := parentOf(path)
	return !parent.Exists(name)
}

func renameFile(from, to string) error {
	parent, name := parentOf(from)
	newParent, newName := parentOf(to)
	return parent.Rename(name, newParent, newName)
}

func writeNew(path, content string) error {
	parent, name := parentOf(path)
	if err := parent.Make(0o755); err != nil {
		return err
	}
	return parent.WriteFile(name, []byte(content), 0o644)
}

func removeIfPresent(path string) error {
	parent, name := parentOf(path)
	return unlessMissing(parent.Remove(name))
}

func unlessMissing(err error) error { return onlyIf(!errors.Is(err, fs.ErrNotExist), err) }

// removeRefLocks clears what a killed git left below dir. The caller holds a
// lock that keeps every other writer of dir away.
func removeRefLocks(dir string) error {
	var sweep func(folder *safefs.Root, skip string) error
	sweep = func(folder *safefs.Root, skip string) error {
		entries, err := folder.ReadDir(".")
		for _, entry := range entries {
			switch name := entry.Name(); {
			case err != nil || name == skip:
			case entry.IsDir():
				err = unlessMissing(folder.In(name, func(inside *safefs.Root) error { return sweep(inside, "") }))
			case strings.HasSuffix(name, ".lock"):
				err = unlessMissing(folder.Remove(name))
			}
		}
		return err
	}
	return unlessMissing(safefs.In(dir, func(top *safefs.Root) error { return sweep(top, "objects") }))
}

// copyIndex keeps the index's time, by which git tells which entries to distrust.
func copyIndex(from, to string) error {
	parent, name := parentOf(to)
	return safefs.In(string(parent), func(root *safefs.Root) error { return copyIndexInto(from, root, name) })
}

func copyIndexInto(from string, to *safefs.Root, newName string) (err error) {
	parent, name := parentOf(from)
	index, err := parent.Open(name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, index.Close()) }()
	info, err := index.Stat()
	if err != nil {
		return err
	}
	if err := to.Write(newName, index, 0o644); err != nil {
		return err
	}
	return to.SetModTime(newName, info.ModTime())
}
