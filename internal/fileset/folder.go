package fileset

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"foundry/internal/safefs"
)

// Folder is the files below a folder of the host, less any .git. No symlink in it is followed.
type Folder struct {
	Path string
	// Check, if set, may refuse a path before it is listed.
	Check func(path string) error
}

// Dir is the folder.
func (f Folder) Dir() string { return f.Path }

// Names lists the file of that name, or the files below that folder.
func (f Folder) Names(name string) (names []string, err error) {
	err = safefs.In(f.Path, func(root *os.Root) error {
		info, err := safefs.Lstat(root, name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil && f.Check != nil {
			err = f.Check(filepath.Join(f.Path, name))
		}
		if err != nil || !info.IsDir() {
			names = []string{name}
			return err
		}
		return fs.WalkDir(root.FS(), name, func(found string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && entry.Name() == ".git":
				return fs.SkipDir
			case entry.Type()&^fs.ModeSymlink == 0:
				names = append(names, found)
			}
			return nil
		})
	})
	return names, err
}

// ReadEach hands use each file, with the mode that git would give it.
func (f Folder) ReadEach(ctx context.Context, names []string, use func(string, fs.FileMode, io.Reader) error) error {
	return safefs.In(f.Path, func(root *os.Root) error {
		for _, name := range names {
			if err := errors.Join(context.Cause(ctx), readOne(root, name, use)); err != nil {
				return err
			}
		}
		return nil
	})
}

func readOne(root *os.Root, name string, use func(string, fs.FileMode, io.Reader) error) error {
	info, err := safefs.Lstat(root, name)
	if err != nil {
		return err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := root.Readlink(name)
		if err != nil {
			return err
		}
		return use(name, fs.ModeSymlink|fs.ModePerm, strings.NewReader(target))
	}
	file, err := safefs.Open(root, name)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if info.Mode()&0o100 != 0 {
		mode = 0o755
	}
	return errors.Join(use(name, mode, file), file.Close())
}
