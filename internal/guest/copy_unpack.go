package guest

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// What one copy may hold.
const (
	mostCopiedBytes   = 8 << 30
	mostCopiedEntries = 1_000_000
	deepestCopy       = 1000
)

// Destination is where a copy goes, as the user has spelled it for cp.
type Destination struct {
	// Path is absolute. If it ends in a slash or is a folder, the copy goes into it, under Name.
	Path []byte `json:"path"`
	// Name is "." to copy only a folder's content.
	Name []byte `json:"name"`
	// KeepTimes gives files the times of their originals, and KeepExisting replaces nothing.
	KeepTimes    bool `json:"keep_times,omitempty"`
	KeepExisting bool `json:"keep_existing,omitempty"`
}

// Target is the path that the copy will have.
func (d Destination) Target() string {
	given := string(d.Path)
	if folder, err := filepath.EvalSymlinks(given + "/."); err == nil {
		return filepath.Join(folder, string(d.Name))
	} else if strings.HasSuffix(given, "/") {
		return filepath.Join(given, string(d.Name))
	}
	return filepath.Clean(given)
}

// Rules are what the receiver of a copy adds to Unpack's own checks. Either may be nil.
type Rules struct {
	// Keep reports whether an entry is copied. start has the first bytes of a file. What is in a folder goes with it.
	Keep func(header *tar.Header, start []byte) (bool, error)
	// Merge may refuse that files go to a path which exists, and is a folder.
	Merge func(dir string) error
}

// Unpack puts what Pack has written at the destination, whole or not at all, and trusts none of it. As cp does, it
// merges folders and replaces files, which keep their mode. It makes missing folders, and writes through no symlink.
func Unpack(from io.Reader, to Destination, rules Rules) error {
	u := unpacker{rules: rules, keepTimes: to.KeepTimes, archive: tar.NewReader(from), content: bufio.NewReader(nil)}
	return withStaging(to, rules.Merge, func(staging *os.Root, top string) error {
		u.staging, u.top = staging, top
		for {
			header, err := u.archive.Next()
			if errors.Is(err, io.EOF) && u.entries > 0 {
				// The sender says last whether it could read everything.
				_, err = io.Copy(io.Discard, io.LimitReader(from, maxData))
				return err
			} else if err != nil {
				return err
			}
			if err := u.add(header); err != nil {
				return err
			}
		}
	})
}

type unpacker struct {
	rules     Rules
	keepTimes bool
	archive   *tar.Reader
	content   *bufio.Reader
	staging   *os.Root
	// top is the name in staging of the stream's ".".
	top string
	// open is the last folder, and dropped the last one that is left out.
	open, dropped string
	entries       int
	bytes         int64
}

func (u *unpacker) add(header *tar.Header) error {
	name := header.Name
	if err := u.check(header); err != nil {
		return err
	}
	if header.Typeflag == tar.TypeDir {
		u.open = name
	}
	if u.dropped != "" && strings.HasPrefix(name, u.dropped+"/") {
		return nil
	}
	u.content.Reset(u.archive)
	if u.rules.Keep != nil {
		const enough = 64
		start, err := u.content.Peek(enough)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if keep, err := u.rules.Keep(header, start); err != nil || !keep {
			u.dropped = name
			return err
		}
	}
	staged, mode := path.Join(u.top, name), fs.FileMode(header.Mode&0o777) //nolint:gosec // It has nine bits.
	switch header.Typeflag {
	case tar.TypeDir:
		return u.staging.Mkdir(staged, mode|0o700)
	case tar.TypeSymlink:
		return u.staging.Symlink(header.Linkname, staged)
	case tar.TypeReg:
		file, err := u.staging.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, u.content)
		if err = errors.Join(err, file.Close()); err != nil || !u.keepTimes {
			return err
		}
		return u.staging.Chtimes(staged, header.ModTime, header.ModTime)
	}
	return fmt.Errorf("%q is a socket, a pipe or a device, and only files, folders and symlinks can be copied", name)
}

// check holds the stream to Pack's order, so that each entry's parent is a folder that the stream has made.
func (u *unpacker) check(header *tar.Header) error {
	name, parent := header.Name, path.Dir(header.Name)
	inOrder := u.open != "" && name != "." && (parent == "." || strings.HasPrefix(u.open+"/", parent+"/"))
	if u.entries++; u.entries == 1 {
		inOrder = name == "."
	}
	u.bytes += min(max(header.Size, 0), mostCopiedBytes+1)
	switch {
	case !inOrder || !filepath.IsLocal(name) || path.Clean(name) != name:
		return fmt.Errorf("%.200q is no part of what is copied", name)
	case strings.Count(name, "/") >= deepestCopy:
		return fmt.Errorf("%w, as it is more than %d folders deep", ErrTooLarge, deepestCopy)
	case u.entries > mostCopiedEntries:
		return fmt.Errorf("%w, with more than %d files and folders", ErrTooLarge, mostCopiedEntries)
	case u.bytes > mostCopiedBytes:
		return fmt.Errorf("%w, with more than %d GiB", ErrTooLarge, mostCopiedBytes>>30)
	}
	return nil
}
