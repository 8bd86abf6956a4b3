package safefs

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"
)

// Mirror makes the folder To like the folder From. What is alike already is
// left untouched, so that mount points and the folders that programs stand in
// keep their inodes. Nothing else may write To meanwhile.
type Mirror struct {
	From, To string
	// Skip names one entry at the top that is left alone, whatever From has.
	Skip string
	// Spare holds the paths that stay although From lacks them.
	Spare map[string]bool
	// KeepTimes gives a written file the time that it has in From. Otherwise it
	// is new, and build tools notice it.
	KeepTimes bool
}

// Apply changes To. If it is cut short, it can be applied again.
func (m Mirror) Apply(ctx context.Context) error {
	wanted := map[string]bool{}
	if err := m.walk(ctx, m.From, func(entry Entry) error { wanted[entry.Path] = true; return nil }); err != nil {
		return err
	}
	var extra []string
	var folders []folder
	err := m.walk(ctx, m.To, func(entry Entry) error {
		if !wanted[entry.Path] && m.Spare[entry.Path] {
			return nil
		}
		if !wanted[entry.Path] {
			extra = append(extra, entry.Path)
		}
		if mode := entry.Info.Mode(); mode.IsDir() && mode&0o700 != 0o700 {
			folders = append(folders, folder{name: entry.Path})
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := os.Chmod(m.To, 0o755); err != nil {
		return err
	}
	return In(m.To, func(to *Root) error {
		for _, closed := range folders {
			if err := to.Chmod(closed.name, 0o755); err != nil {
				return err
			}
		}
		for _, name := range slices.Backward(extra) {
			if err := to.Remove(name); err != nil && !errors.Is(err, syscall.ENOTEMPTY) {
				return err
			}
		}
		return m.fill(ctx, to)
	})
}

func (m Mirror) walk(ctx context.Context, dir string, visit func(Entry) error) error {
	return Walk(ctx, dir, func(entry Entry) error {
		switch {
		case entry.Path != m.Skip:
			return visit(entry)
		case entry.Info.IsDir():
			return fs.SkipDir
		}
		return nil
	})
}

func (m Mirror) fill(ctx context.Context, to *Root) error {
	var folders []folder
	err := m.walk(ctx, m.From, func(entry Entry) error {
		// The walk has made each parent a real folder.
		present, err := to.Lstat(entry.Path)
		if err == nil && present.Mode().Type() != entry.Info.Mode().Type() {
			present, err = nil, to.RemoveAll(entry.Path)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		switch entry.Info.Mode().Type() {
		case fs.ModeDir:
			folders = append(folders, folder{to, entry.Path, entry.Info.Mode().Perm()})
			return to.MkdirAll(entry.Path)
		case fs.ModeSymlink:
			target, err := entry.Target()
			if err != nil {
				return err
			}
			return to.Symlink(entry.Path, target)
		}
		return m.place(to, entry, present)
	})
	for _, f := range slices.Backward(folders) {
		err = errors.Join(err, to.Chmod(f.name, f.mode))
	}
	return err
}

// place writes a file unless present, which may be nil, is its like.
func (m Mirror) place(to *Root, entry Entry, present fs.FileInfo) (err error) {
	content, err := entry.Open()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, content.Close()) }()
	mode := entry.Info.Mode().Perm()
	// A group's write bit is the umask's doing.
	if present != nil && present.Size() == entry.Info.Size() && (present.Mode().Perm()^mode)&^0o020 == 0 && mode&0o400 != 0 {
		old, err := to.Open(entry.Path)
		if err != nil {
			return err
		}
		same, err := sameBytes(old, io.NewSectionReader(content, 0, present.Size()), present.Size())
		if err := errors.Join(err, old.Close()); err != nil || same {
			return err
		}
	}
	if err := to.Write(entry.Path, content, mode); err != nil || !m.KeepTimes {
		return err
	}
	return to.SetModTime(entry.Path, entry.Info.ModTime())
}

func sameBytes(a, b io.Reader, size int64) (bool, error) {
	chunk := min(size, 1<<16)
	left, right := make([]byte, chunk), make([]byte, chunk)
	for ; size > 0; size -= chunk {
		n := min(size, chunk)
		_, errLeft := io.ReadFull(a, left[:n])
		_, errRight := io.ReadFull(b, right[:n])
		if err := errors.Join(errLeft, errRight); err != nil || !bytes.Equal(left[:n], right[:n]) {
			return false, err
		}
	}
	return true, nil
}
