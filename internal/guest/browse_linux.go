package guest

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// lineRange keeps the lines that a request asks for, of what is written to it.
type lineRange struct {
	linesRequest
	found Lines
	// open says that the last line so far has no newline yet.
	open bool
}

func (r *lineRange) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		if !r.open {
			r.found.Total++
		}
		if r.open = part[len(part)-1] != '\n'; r.found.Total < r.First || r.found.Total > r.Last {
			continue
		}
		if r.found.Content = append(r.found.Content, part...); int64(len(r.found.Content)) > r.Limit {
			return 0, ErrTooLarge
		}
	}
	return len(data), nil
}

func readLines(in linesRequest) (Lines, error) {
	wanted := &lineRange{linesRequest: in}
	err := onFile(in.fileRequest, func(root *os.Root, name string, info fs.FileInfo) error {
		if info != nil && info.Size() > LargestScanned {
			return ErrTooLarge
		}
		_, err := copyStart(wanted, root.OpenFile, name, LargestScanned)
		return orNotFound(err)
	})
	return wanted.found, err
}

func orNotFound(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return ErrNotFound
	}
	return err
}

func listFolder(in fileRequest) (Listing, error) {
	const mostNames = 200_000
	name, err := resolve(in.Path, in.Within)
	if err != nil {
		return Listing{}, err
	}
	root, err := os.OpenRoot(in.Within)
	if err != nil {
		return Listing{}, err
	}
	defer root.Close()
	if info, err := root.Stat(name); err != nil {
		return Listing{}, orNotFound(err)
	} else if !info.IsDir() {
		return Listing{}, ErrNotFolder
	}
	dir, err := root.OpenFile(name, readFlags, 0)
	if err != nil {
		return Listing{}, err
	}
	defer closeFiles(dir)
	names, err := dir.Readdirnames(mostNames + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return Listing{}, err
	} else if len(names) > mostNames {
		return Listing{}, ErrTooLarge
	}
	slices.Sort(names)
	folder := Listing{Total: len(names)}
	for _, base := range names[:min(int64(len(names)), in.Limit)] {
		info, err := root.Lstat(filepath.Join(name, base))
		entry := ListEntry{Name: base, Type: "other"}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			folder.Total--
			continue
		case err != nil:
			return Listing{}, err
		case info.Mode().IsRegular():
			entry.Type, entry.Size = "file", info.Size()
		case info.IsDir():
			entry.Type = "folder"
		case info.Mode()&fs.ModeSymlink != 0:
			entry.Type = "symlink"
		}
		folder.Entries = append(folder.Entries, entry)
	}
	return folder, nil
}
