package safefs

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Unpacker extracts an archive. Folders get their own modes only at Close,
// so that until then more files can go into read-only ones.
type Unpacker struct {
	// Skip, if set, says which files are left out.
	Skip func(section, name string) bool
	// KeepFolders lets a folder that exists keep its mode.
	KeepFolders bool
	// NoReplace fails at a file whose name is taken, as on a disk that can't tell two of the archive's names apart.
	NoReplace bool
	// Room, if set, bounds all members, those that are left out too.
	Room *Room

	roots   map[string]*Root
	folders []folder
}

type folder struct {
	root *Root
	name string
	mode fs.FileMode
}

// Section sends a section's members to dir, which is created if need be.
func (u *Unpacker) Section(section, dir string) (*Root, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	root, err := OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	if u.roots == nil {
		u.roots = map[string]*Root{}
	}
	root.keepParents()
	u.roots[section] = root
	return root, nil
}

// Unpack extracts the members of the chosen sections. It calls seen, which may
// be nil, for every member of every section.
func (u *Unpacker) Unpack(ctx context.Context, from io.Reader, seen func(section, name string)) error {
	zip, err := gzip.NewReader(bufio.NewReaderSize(from, 1<<16))
	if err != nil {
		return fmt.Errorf("read the archive: %w", err)
	}
	stream := Interruptible(ctx, zip)
	members := &memberReader{Reader: tar.NewReader(stream), room: u.Room}
	for {
		header, err := members.next()
		if errors.Is(err, io.EOF) {
			// The checksum lies behind the last member.
			if _, err = io.Copy(io.Discard, stream); err == nil {
				return nil
			}
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return fmt.Errorf("read the archive: %w", err)
		}
		if header.PAXRecords[offsetRecord] != "" {
			continue // the data of a file that was left out
		}
		section, name, _ := strings.Cut(strings.TrimSuffix(header.Name, "/"), "/")
		if !filepath.IsLocal(name) {
			return fmt.Errorf("read the archive: the member %q leads outside", header.Name)
		}
		if seen != nil {
			seen(section, name)
		}
		root := u.roots[section]
		if root == nil || header.Typeflag != tar.TypeDir && u.Skip != nil && u.Skip(section, name) {
			continue
		}
		if err := u.extract(root, name, header, members); err != nil {
			return fmt.Errorf("unpack %s: %w", name, err)
		}
	}
}

func (u *Unpacker) extract(root *Root, name string, header *tar.Header, members *memberReader) error {
	mode := header.FileInfo().Mode().Perm()
	if u.NoReplace && header.Typeflag != tar.TypeDir {
		if err := CheckFree(root, name); err != nil {
			return err
		}
	}
	switch header.Typeflag {
	case tar.TypeDir:
		if !u.KeepFolders || CheckFree(root, name) == nil {
			u.folders = append(u.folders, folder{root, name, mode})
		}
		return root.MkdirAll(name)
	case tar.TypeSymlink:
		return root.Symlink(name, header.Linkname)
	}
	if err := root.write(name, mode, func(f *os.File) error { return members.fill(f, header) }); err != nil {
		return err
	}
	return root.SetModTime(name, header.ModTime)
}

// ErrNameTaken is the error of CheckFree.
var ErrNameTaken = errors.New("is taken by a name that this disk doesn't tell from it")

// CheckFree fails if something is at name.
func CheckFree(root *Root, name string) error {
	if _, missing := root.Lstat(name); missing == nil {
		return fmt.Errorf("%s %w", Abridge(name), ErrNameTaken)
	}
	return nil
}

// memberReader can look one member ahead, which is how the end of a sparse file shows.
type memberReader struct {
	*tar.Reader
	ahead *tar.Header
	room  *Room
}

func (m *memberReader) next() (*tar.Header, error) {
	if header := m.ahead; header != nil {
		m.ahead = nil
		return header, nil
	}
	header, err := m.Next()
	if err != nil {
		return nil, err
	}
	return header, m.room.take(header)
}

// fill writes the content of the file whose header has just been read.
func (m *memberReader) fill(f *os.File, header *tar.Header) error {
	if header.PAXRecords[sizeRecord] == "" {
		_, err := io.Copy(f, m)
		return err
	}
	size, err := strconv.ParseInt(header.PAXRecords[sizeRecord], 10, 64)
	if err != nil {
		return err
	}
	for {
		part, err := m.next()
		if errors.Is(err, io.EOF) || err == nil && part.PAXRecords[offsetRecord] == "" {
			m.ahead = part
			return f.Truncate(size)
		}
		if err != nil {
			return err
		}
		offset, err := strconv.ParseInt(part.PAXRecords[offsetRecord], 10, 64)
		if err != nil {
			return err
		}
		if _, err := io.Copy(io.NewOffsetWriter(f, offset), m); err != nil {
			return err
		}
	}
}

// Close gives the folders their modes.
func (u *Unpacker) Close() (err error) {
	for _, f := range slices.Backward(u.folders) {
		err = errors.Join(err, f.root.Chmod(f.name, f.mode))
	}
	for _, root := range u.roots {
		err = errors.Join(err, root.Close())
	}
	return err
}
