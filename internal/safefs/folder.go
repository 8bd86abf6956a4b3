package safefs

import (
	"errors"
	"io"
	"io/fs"
)

// Folder is a folder that a sandbox writes, wherever it lies. Dir is one on the host, and guest.Folder one in a volume.
type Folder interface {
	Exists(name string) bool
	Lstat(name string) (fs.FileInfo, error)
	ReadDir(name string) ([]fs.DirEntry, error)
	ReadFile(name string, limit int64) ([]byte, error)
	// View calls use with a regular file, which may be of any size.
	View(name string, use func(io.ReaderAt, fs.FileInfo) error) error
	WriteFile(name string, content []byte, mode fs.FileMode) error
	MkdirAll(name string) error
	RemoveAll(names ...string) error
}

// View implements Folder.
func (d Dir) View(name string, use func(io.ReaderAt, fs.FileInfo) error) error {
	file, err := d.Open(name)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil {
		err = use(file, info)
	}
	return errors.Join(err, file.Close())
}

// ReadStart returns up to limit bytes of a regular file, and what else is known of it.
func ReadStart(in Folder, name string, limit int64) (start []byte, info fs.FileInfo, err error) {
	err = in.View(name, func(file io.ReaderAt, about fs.FileInfo) (err error) {
		info = about
		start, err = io.ReadAll(io.NewSectionReader(file, 0, limit))
		return err
	})
	return start, info, err
}
