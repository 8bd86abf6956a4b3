// Package safefs reads, writes, archives and removes folders that a sandbox
// has written. It stays inside the folder, follows no symlink, not even one
// that stays inside, and opens no special file. It is not an API.
package safefs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

// ErrUnsafe marks a path that leads through a symlink or to a special file.
var ErrUnsafe = errors.New("is a symlink or a special file")

// Lstat describes name, and refuses it if one of its parents is a symlink.
func Lstat(root *os.Root, name string) (fs.FileInfo, error) {
	for _, parent := range parents(name) {
		info, err := root.Lstat(parent)
		if err != nil {
			return nil, err
		}
		if info.Mode().IsRegular() {
			return nil, &fs.PathError{Op: "lstat", Path: name, Err: fs.ErrNotExist}
		}
		if !info.IsDir() {
			return nil, fmt.Errorf("%s %w", parent, ErrUnsafe)
		}
	}
	return root.Lstat(name)
}

// Open opens a regular file for reading.
func Open(root *os.Root, name string) (*os.File, error) {
	info, err := Lstat(root, name)
	if err != nil {
		return nil, err
	}
	return openSame(root, name, info)
}

// ErrChanged marks a file that was replaced between a look and a read.
var ErrChanged = errors.New("was replaced while it was read")

func openSame(root *os.Root, name string, seen fs.FileInfo) (*os.File, error) {
	if !seen.Mode().IsRegular() {
		return nil, fmt.Errorf("%s %w", name, ErrUnsafe)
	}
	// Without O_NONBLOCK, a FIFO swapped in after the look would hang the open.
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	opened, err := f.Stat()
	if err == nil && (!os.SameFile(seen, opened) || !opened.Mode().IsRegular()) {
		err = fmt.Errorf("%s %w", name, ErrChanged)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// ReadFile reads a regular file of at most limit bytes.
func ReadFile(root *os.Root, name string, limit int64) ([]byte, error) {
	f, err := Open(root, name)
	// Git replaces files by rename, so a second look finds the new one.
	for tries := 0; errors.Is(err, ErrChanged) && tries < 3; tries++ {
		f, err = Open(root, name)
	}
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err == nil && int64(len(data)) > limit {
		err = fmt.Errorf("%s is larger than %d bytes", name, limit)
	}
	return data, errors.Join(err, f.Close())
}

// MkdirAll makes the folder name and its parents.
func MkdirAll(root *os.Root, name string) error {
	for _, dir := range append(parents(name), name) {
		info, err := root.Lstat(dir)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = root.Mkdir(dir, 0o755)
		case err == nil && info.Mode().IsRegular():
			err = fmt.Errorf("%s is a file, not a folder", dir)
		case err == nil && !info.IsDir():
			err = fmt.Errorf("%s %w", dir, ErrUnsafe)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Write puts a new file in name's place, making its parents.
func Write(root *os.Root, name string, content io.Reader, mode fs.FileMode) error {
	if err := vacate(root, name); err != nil {
		return err
	}
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Chmod(mode), f.Close())
}

// Symlink puts a symlink in name's place, making its parents.
func Symlink(root *os.Root, name, target string) error {
	if err := vacate(root, name); err != nil {
		return err
	}
	return root.Symlink(target, name)
}

func vacate(root *os.Root, name string) error {
	if err := MkdirAll(root, path.Dir(name)); err != nil {
		return err
	}
	if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// In runs use on the folder dir.
func In(dir string, use func(*os.Root) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	return errors.Join(use(root), root.Close())
}

func parents(name string) []string {
	var dirs []string
	for end := 0; ; end++ {
		slash := strings.IndexByte(name[end:], '/')
		if slash < 0 {
			return dirs
		}
		end += slash
		dirs = append(dirs, name[:end])
	}
}
