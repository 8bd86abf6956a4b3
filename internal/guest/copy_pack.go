package guest

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// Pack writes a file or a folder as a tar stream, in which it has the name ".", and a folder comes right before
// its content. It follows no symlink below source. Every kind of special file is written as a named pipe.
func Pack(to io.Writer, source string) error { return PackOnly(to, source, nil) }

// PackOnly is Pack for some paths below source, and the folders on the way to them. nil stands for all.
func PackOnly(to io.Writer, source string, names []string) error {
	source, err := filepath.EvalSymlinks(source)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return ErrNotFound
	} else if err != nil {
		return err
	}
	top, first := source, "."
	if info, err := os.Lstat(source); err == nil && !info.IsDir() {
		top, first = filepath.Split(source)
	}
	root, err := os.OpenRoot(top)
	if err != nil {
		return err
	}
	defer root.Close()
	archive := packer{Writer: tar.NewWriter(to), whole: map[string]bool{".": names == nil}}
	for _, name := range names {
		for archive.whole[name] = true; name != path.Dir(name); name = path.Dir(name) {
			if _, known := archive.whole[path.Dir(name)]; !known {
				archive.whole[path.Dir(name)] = false
			}
		}
	}
	if err := packEntry(archive, root, first, "."); err != nil {
		return err
	}
	return archive.Close()
}

type packer struct {
	*tar.Writer
	// whole has the paths to pack: true for one with all that is in it, and false for a folder on the way.
	whole map[string]bool
}

func packEntry(archive packer, root *os.Root, name, as string) error {
	if whole, wanted := archive.whole[as]; whole {
		archive.whole = nil
	} else if !wanted && archive.whole != nil {
		return nil
	}
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: as, Mode: int64(info.Mode().Perm()), Typeflag: tar.TypeFifo}
	header.ModTime = info.ModTime().Truncate(time.Second)
	switch info.Mode().Type() {
	case 0, fs.ModeDir:
		return packContent(archive, root, name, header)
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = root.Readlink(name); err != nil {
			return err
		}
	}
	return archive.WriteHeader(header)
}

func packContent(archive packer, root *os.Root, name string, header *tar.Header) error {
	// The flags matter if it was swapped for a pipe since Lstat.
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		names, err := file.Readdirnames(-1)
		header.Typeflag = tar.TypeDir
		err = errors.Join(err, file.Close(), archive.WriteHeader(header))
		for _, inner := range slices.Sorted(slices.Values(names)) {
			if err == nil {
				err = packEntry(archive, root, path.Join(name, inner), path.Join(header.Name, inner))
			}
		}
		return err
	}
	if err == nil {
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		err = archive.WriteHeader(header)
	}
	if err == nil {
		if _, err = io.CopyN(archive, file, header.Size); errors.Is(err, io.EOF) {
			err = fmt.Errorf("%s became shorter while it was read", name)
		}
	}
	return errors.Join(err, file.Close())
}
