package safefs

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
)

// The functions here take a path whose parent folders only the host writes, such as a mirror's.

// Split returns the folder that holds path, and the name of path in it.
func Split(path string) (Dir, string) { return Dir(filepath.Dir(path)), filepath.Base(path) }

// Exists reports whether something may be at path: only "no such file" counts as no.
func Exists(path string) bool { return Dir(filepath.Dir(path)).Exists(filepath.Base(path)) }

// Lstat describes path, which may itself be a symlink.
func Lstat(path string) (fs.FileInfo, error) {
	parent, name := Split(path)
	return parent.Lstat(name)
}

// ReadFile reads a regular file of at most limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	parent, name := Split(path)
	return parent.ReadFile(name, limit)
}

// Rename moves a file or folder.
func Rename(from, to string) error {
	parent, name := Split(from)
	newParent, newName := Split(to)
	return parent.Rename(name, newParent, newName)
}

// CopyFile copies the file from to name in the folder to, with its mode and its modification time.
func CopyFile(from string, to Dir, name string) error {
	parent, base := Split(from)
	source, err := parent.Open(base)
	if err != nil {
		return err
	}
	info, err := source.Stat()
	if err == nil {
		err = In(string(to), func(root *Root) error {
			return errors.Join(root.Write(name, source, info.Mode()), root.SetModTime(name, info.ModTime()))
		})
	}
	return errors.Join(err, source.Close())
}

// WithScratch runs use while nothing of an earlier run is at path, and removes what use leaves there.
func WithScratch(path string, use func() error) error {
	if err := RemoveAll(path); err != nil {
		return err
	}
	return errors.Join(use(), RemoveAll(path))
}

// IgnoreMissing returns nil for an error that says "no such file", and any other error as it is.
func IgnoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Abridge cuts a path down to what a message has room for.
func Abridge(name string) string {
	const longest = 80
	if short := fmt.Sprintf("%.*s", longest, name); short != name {
		return short + "..."
	}
	return name
}

// AbridgeList names the first few paths in a message, and counts the others.
func AbridgeList(paths []string) string {
	const most = 10
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:most], ", "), len(paths)-most)
	}
	return strings.Join(paths, ", ")
}
