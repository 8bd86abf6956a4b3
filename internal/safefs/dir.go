package safefs

import (
	"errors"
	"io/fs"
	"os"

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
func (d Dir) Lstat(name string) (fs.FileInfo, error) { return read(d, name, (*Root).Lstat) }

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
