package features

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/project/fileset"
)

// The limits on one download, and on all the Features of a devcontainer together.
const (
	maxArchive  = 64 << 20
	maxUnpacked = 128 << 20
	maxFiles    = 10_000
	maxFeatures = 64
)

var errTooMuch = fmt.Errorf("the Features hold more than %d MiB or %d files", maxUnpacked>>20, maxFiles)

// file is a regular file, a folder, or a symlink whose target is its content.
type file struct {
	kind    fs.FileMode
	content []byte
}

// files are by their clean names, from the Feature's top.
type files map[string]file

// room is what the Features may still hold.
type room struct{ bytes, files int64 }

func (r *room) take(files, bytes int64) error {
	if r.files, r.bytes = r.files-files, r.bytes-bytes; r.files < 0 || r.bytes < 0 {
		return errTooMuch
	}
	return nil
}

func (r *room) read(content io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(content, r.bytes+1))
	return data, errors.Join(err, r.take(1, int64(len(data))))
}

// readArchive reads a tar file, which may be compressed.
func readArchive(data []byte, left *room) (files, error) {
	var stream io.Reader = bytes.NewReader(data)
	if unzipped, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		// Headers take room too, and an archive may hold nothing else.
		stream = io.LimitReader(unzipped, 2*maxUnpacked)
	}
	found := files{}
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return found, found.check()
		} else if err != nil {
			return nil, fmt.Errorf("it is not a tar archive: %w", err)
		}
		name, entry := path.Clean(header.Name), file{}
		if !filepath.IsLocal(name) {
			return nil, fmt.Errorf("its file %.200q lies outside its folder", header.Name)
		}
		if err := left.take(0, int64(len(name))); err != nil {
			return nil, err
		}
		var content io.Reader = archive
		switch linked, seen := found[path.Clean(header.Linkname)]; {
		case header.Typeflag == tar.TypeXGlobalHeader:
			continue
		case header.Typeflag == tar.TypeReg:
		case header.Typeflag == tar.TypeDir:
			entry.kind = fs.ModeDir
		case header.Typeflag == tar.TypeSymlink:
			entry.kind, content = fs.ModeSymlink, strings.NewReader(header.Linkname)
		case header.Typeflag == tar.TypeLink && seen && linked.kind == 0:
			content = bytes.NewReader(linked.content)
		default:
			return nil, fmt.Errorf("its %.200q is none of a file, a folder and a symlink", header.Name)
		}
		if entry.content, err = left.read(content); err != nil {
			return nil, err
		}
		if name != "." {
			found[name] = entry
		}
	}
}

// check refuses a file below a symlink, which could land anywhere in the build's context.
func (f files) check() error {
	const longestName = 4096
	for name := range f {
		if len(name) > longestName {
			return fmt.Errorf("the name of its file %.200q is too long", name)
		}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if parent, found := f[dir]; found && parent.kind != fs.ModeDir {
				return fmt.Errorf("its file %.200q lies below %.200q, which is no folder", name, dir)
			}
		}
	}
	return nil
}

func readFolder(ctx context.Context, repo fileset.Set, folder string, left *room) (files, error) {
	names, err := repo.Names(folder)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 || names[0] == folder {
		return nil, fmt.Errorf("the commit has no folder %s", folder)
	}
	found := files{}
	err = repo.ReadEach(ctx, names, func(name string, mode fs.FileMode, content io.Reader) error {
		data, err := left.read(content)
		found[strings.TrimPrefix(name, folder+"/")] = file{mode.Type(), data}
		return err
	})
	if err != nil {
		return nil, err
	}
	return found, found.check()
}

func (f files) digest() string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(f)) {
		fmt.Fprintf(hash, "%q %d %x\n", name, f[name].kind, sha256.Sum256(f[name].content))
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// write adds the files to an archive, below dir. The same files give the same bytes.
func (f files) write(archive *tar.Writer, dir string) error {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		header, content := &tar.Header{Name: path.Join(dir, name), Mode: 0o755}, f[name].content
		switch f[name].kind {
		case fs.ModeDir:
			header.Typeflag, content = tar.TypeDir, nil
		case fs.ModeSymlink:
			header.Typeflag, header.Linkname, content = tar.TypeSymlink, string(content), nil
		}
		header.Size = int64(len(content))
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(content); err != nil {
			return err
		}
	}
	return nil
}
