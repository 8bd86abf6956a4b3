package safefs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Dir is the path of a folder that no sandbox can replace, though one may write
// anything below it. Each method opens it as a Root for one call.
type Dir string

// Make creates the folder itself, and its parents.
func (d Dir) Make(mode fs.FileMode) error { return os.MkdirAll(string(d), mode) }

// Exists reports whether something may be at name: only "no such file" counts as no.
func (d Dir) Exists(name string) bool {
	_, err := d.Lstat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

// Lstat is Root.Lstat.
func (d Dir) Lstat(name string) (fs.FileInfo, error) {
	// With no folder between, there is no symlink to follow, and one system call does the work of four.
	if d != "" && filepath.IsLocal(name) && !strings.Contains(name, "/") {
		return os.Lstat(string(d) + "/" + name)
	}
	return read(d, name, (*Root).Lstat)
}

// Open is Root.Open.
func (d Dir) Open(name string) (*os.File, error) { return read(d, name, (*Root).Open) }

// ReadDir is Root.ReadDir.
func (d Dir) ReadDir(name string) ([]fs.DirEntry, error) { return read(d, name, (*Root).ReadDir) }

// ReadFile is Root.ReadFile.
func (d Dir) ReadFile(name string, limit int64) ([]byte, error) {
	return read(d, name, func(root *Root, name string) ([]byte, error) { return root.ReadFile(name, limit) })
}

func read[T any](d Dir, name string, get func(*Root, string) (T, error)) (value T, err error) {
	err = In(string(d), func(root *Root) error {
		value, err = get(root, name)
		return err
	})
	return value, err
}

// WriteFile is Root.WriteFile.
func (d Dir) WriteFile(name string, content []byte, mode fs.FileMode) error {
	return In(string(d), func(root *Root) error { return root.WriteFile(name, content, mode) })
}

// MkdirAll is Root.MkdirAll.
func (d Dir) MkdirAll(name string) error {
	return In(string(d), func(root *Root) error { return root.MkdirAll(name) })
}

// Remove is Root.Remove.
func (d Dir) Remove(name string) error {
	return In(string(d), func(root *Root) error { return root.Remove(name) })
}

// RemoveAll is Root.RemoveAll for each of names, in order. A missing folder is no error.
func (d Dir) RemoveAll(names ...string) error {
	return IgnoreMissing(In(string(d), func(root *Root) error {
		for _, name := range names {
			if err := root.RemoveAll(name); err != nil {
				return err
			}
		}
		return nil
	}))
}

// Rename is Root.Rename.
func (d Dir) Rename(name string, to Dir, newName string) error {
	return In(string(d), func(from *Root) error {
		return In(string(to), func(into *Root) error { return from.Rename(name, into, newName) })
	})
}

// Link gives a file a second name, which must be free. It doesn't follow a symlink.
func (d Dir) Link(name, newName string) error {
	link := func(from int, old string, into int, base string) error { return unix.Linkat(from, old, into, base, 0) }
	return In(string(d), func(root *Root) error { return root.between("link", name, root, newName, link) })
}

// TempDir makes a private, empty folder among the system's temporary files.
func TempDir(prefix string) (string, error) { return os.MkdirTemp("", prefix) }

// The functions below take a path whose parent folders only the host writes, such as a mirror's.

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
