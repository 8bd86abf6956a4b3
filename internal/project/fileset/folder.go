package fileset

import (
	"context"
	"errors"
	"io/fs"
	"path"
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
	err = safefs.In(f.Path, func(root *safefs.Root) error {
		info, err := root.Lstat(name)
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
		names, err = filesBelow(root, name)
		return err
	})
	return names, err
}

func filesBelow(root *safefs.Root, dir string) (names []string, err error) {
	entries, err := root.ReadDir(dir)
	for _, entry := range entries {
		switch name := path.Join(dir, entry.Name()); {
		case entry.IsDir() && entry.Name() != ".git":
			below, err := filesBelow(root, name)
			if err != nil {
				return nil, err
			}
			names = append(names, below...)
		case entry.Type()&^fs.ModeSymlink == 0:
			names = append(names, name)
		}
	}
	return names, err
}

// ReadEach hands use each file, with the mode that git would give it.
func (f Folder) ReadEach(ctx context.Context, names []string, use UseFunc) error {
	return safefs.In(f.Path, func(root *safefs.Root) error {
		for _, name := range names {
			if err := errors.Join(context.Cause(ctx), readOne(root, name, use)); err != nil {
				return err
			}
		}
		return nil
	})
}

func readOne(root *safefs.Root, name string, use UseFunc) error {
	info, err := root.Lstat(name)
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
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if info.Mode()&0o100 != 0 {
		mode = 0o755
	}
	return errors.Join(use(name, mode, file), file.Close())
}
