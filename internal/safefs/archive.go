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
	"strings"
)

// Archive is a .tar.gz under construction. Each member's name begins with a
// section, so that one archive holds several folders.
type Archive struct {
	tar         *tar.Writer
	size, limit int64
}

// Limit makes Add fail once the archive's content would pass limit bytes. 0 is no limit.
func (a *Archive) Limit(limit int64) { a.limit = limit }

// WriteArchive creates the archive at path and makes its content durable.
func WriteArchive(path string, fill func(*Archive) error) (err error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	buffer := bufio.NewWriterSize(f, 1<<16)
	zip, err := gzip.NewWriterLevel(buffer, gzip.BestSpeed)
	if err != nil {
		return err
	}
	archive := &Archive{tar: tar.NewWriter(zip)}
	if err := fill(archive); err != nil {
		return err
	}
	for _, finish := range []func() error{archive.tar.Close, zip.Close, buffer.Flush, f.Sync} {
		if err := finish(); err != nil {
			return err
		}
	}
	return nil
}

// AddTree adds what lies below dir, except where skip, which may be nil, says so.
func (a *Archive) AddTree(ctx context.Context, section, dir string, skip func(Entry) bool) error {
	return Walk(ctx, dir, func(entry Entry) error {
		switch {
		case skip == nil || !skip(entry):
			return a.Add(section, entry)
		case entry.Info.IsDir():
			return fs.SkipDir
		}
		return nil
	})
}

// Add adds one entry, without a folder's content.
func (a *Archive) Add(section string, entry Entry) (err error) {
	header := &tar.Header{
		Name:    section + "/" + entry.Path,
		Mode:    int64(entry.Info.Mode().Perm()),
		ModTime: entry.Info.ModTime(),
		Format:  tar.FormatPAX,
	}
	switch entry.Info.Mode().Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
		return a.tar.WriteHeader(header)
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = entry.Target(); err != nil {
			return err
		}
		return a.tar.WriteHeader(header)
	}
	if a.size += entry.Info.Size(); a.limit > 0 && a.size > a.limit {
		return fmt.Errorf("there is more to save than the limit of %d MiB", a.limit>>20)
	}
	f, err := entry.Open()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	header.Typeflag, header.Size = tar.TypeReg, entry.Info.Size()
	if err := a.tar.WriteHeader(header); err != nil {
		return err
	}
	if _, err = io.CopyN(a.tar, f, header.Size); errors.Is(err, io.EOF) {
		return ErrChanged
	}
	return err
}

// Note adds an empty member, whose name alone carries meaning.
func (a *Archive) Note(section, name string) error {
	return a.tar.WriteHeader(&tar.Header{Name: section + "/" + name, Typeflag: tar.TypeReg, Mode: 0o600})
}

// Unpacker extracts an archive. Folders get their own modes only at Close,
// so that until then more files can go into read-only ones.
type Unpacker struct {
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
	u.roots[section] = root
	return root, nil
}

// Unpack extracts the members of the chosen sections. It calls seen, which may
// be nil, for every member of every section.
func (u *Unpacker) Unpack(ctx context.Context, path string, seen func(section, name string)) (err error) {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	zip, err := gzip.NewReader(f)
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	members := tar.NewReader(zip)
	for ctx.Err() == nil {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			// The checksum lies behind the last member.
			if _, err = io.Copy(io.Discard, zip); err == nil {
				return nil
			}
		}
		if err != nil {
			return fmt.Errorf("read %s: %w", path, err)
		}
		section, name, _ := strings.Cut(strings.TrimSuffix(header.Name, "/"), "/")
		if !filepath.IsLocal(name) {
			return fmt.Errorf("read %s: the member %q leads outside", path, header.Name)
		}
		if seen != nil {
			seen(section, name)
		}
		if root := u.roots[section]; root != nil {
			if err := u.extract(root, name, header, members); err != nil {
				return fmt.Errorf("unpack %s: %w", name, err)
			}
		}
	}
	return context.Cause(ctx)
}

func (u *Unpacker) extract(root *Root, name string, header *tar.Header, content io.Reader) error {
	mode := header.FileInfo().Mode().Perm()
	switch header.Typeflag {
	case tar.TypeDir:
		u.folders = append(u.folders, folder{root, name, mode})
		return root.MkdirAll(name)
	case tar.TypeSymlink:
		return root.Symlink(name, header.Linkname)
	}
	if err := root.Write(name, content, mode); err != nil {
		return err
	}
	return root.SetModTime(name, header.ModTime)
}

// Close gives the folders their modes.
func (u *Unpacker) Close() error {
	var err error
	for _, f := range slices.Backward(u.folders) {
		err = errors.Join(err, f.root.Chmod(f.name, f.mode))
	}
	for _, root := range u.roots {
		err = errors.Join(err, root.Close())
	}
	return err
}
