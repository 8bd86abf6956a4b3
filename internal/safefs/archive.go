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
	"strconv"
	"time"
)

// Archive is a .tar.gz under construction. Each member's name begins with a section, so that one archive holds several
// folders.
type Archive struct {
	// Limit makes Add fail once the content would pass that many bytes. 0 is no limit.
	Limit int64
	// Live says that the folders to add may be in use. The archive then fails with ErrNoPermission where it would
	// otherwise change a mode for a moment.
	Live bool

	tar  *tar.Writer
	size int64
}

// archive/tar can't write a sparse file, and reads one only by spelling out its holes. So a sparse file is an empty
// member with sizeRecord, and behind it a member NAME@OFFSET with offsetRecord for each stretch of data.
const (
	sizeRecord   = "FOUNDRY.sparse.size"
	offsetRecord = "FOUNDRY.sparse.offset"
)

// Walk walks a folder whose entries may go to Add.
func (a *Archive) Walk(ctx context.Context, dir string, visit func(Entry) error) error {
	return walker{visit: visit, unlock: !a.Live}.start(ctx, dir)
}

// WriteArchive writes a compressed archive of what fill adds.
func WriteArchive(to io.Writer, fill func(*Archive) error) error {
	return writeArchive(to, fill, (*tar.Writer).Close)
}

// BeginArchive is WriteArchive without the mark of the end. With another archive behind it, the two read as one.
func BeginArchive(to io.Writer, fill func(*Archive) error) error {
	return writeArchive(to, fill, (*tar.Writer).Flush)
}

func writeArchive(to io.Writer, fill func(*Archive) error, end func(*tar.Writer) error) error {
	buffer := bufio.NewWriterSize(to, 1<<16)
	zip, err := gzip.NewWriterLevel(buffer, gzip.BestSpeed)
	if err != nil {
		return err
	}
	archive := &Archive{tar: tar.NewWriter(zip)}
	if err := fill(archive); err != nil {
		return err
	}
	if err := end(archive.tar); err != nil {
		return err
	}
	if err := zip.Close(); err != nil {
		return err
	}
	return buffer.Flush()
}

// AddTree adds what lies below dir, except where skip, which may be nil, says so.
func (a *Archive) AddTree(ctx context.Context, section, dir string, skip func(Entry) bool) error {
	return a.Walk(ctx, dir, Except(skip, func(entry Entry) error { return a.Add(ctx, section, entry) }))
}

// Add adds one entry, without a folder's content.
func (a *Archive) Add(ctx context.Context, section string, entry Entry) (err error) {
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
	f, err := entry.Open()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	header.Typeflag = tar.TypeReg
	size := entry.Info.Size()
	sparse, err := HasHoles(f, size)
	if err != nil {
		return err
	}
	if !sparse {
		return a.addData(ctx, *header, f, extent{0, size})
	}
	header.PAXRecords = map[string]string{sizeRecord: strconv.FormatInt(size, 10)}
	if err := a.tar.WriteHeader(header); err != nil {
		return err
	}
	return eachExtent(f, size, func(data extent) error {
		part, offset := *header, strconv.FormatInt(data.start, 10)
		part.Name, part.PAXRecords = header.Name+"@"+offset, map[string]string{offsetRecord: offset}
		return a.addData(ctx, part, f, data)
	})
}

func (a *Archive) addData(ctx context.Context, header tar.Header, f *os.File, data extent) error {
	header.Size = data.length()
	if a.size += header.Size; a.Limit > 0 && a.size > a.Limit {
		return fmt.Errorf("there is more to save than the limit of %d MiB", a.Limit>>20)
	}
	if err := a.tar.WriteHeader(&header); err != nil {
		return err
	}
	_, err := io.CopyN(a.tar, data.in(ctx, f), header.Size)
	if errors.Is(err, io.EOF) {
		return ErrChanged
	}
	return err
}

// AddContent adds a file of the given size that lies in no folder. A symlink's content is its target.
func (a *Archive) AddContent(section, name string, mode fs.FileMode, size int64, content io.Reader) error {
	header := &tar.Header{Name: section + "/" + name, Mode: int64(mode.Perm()), Format: tar.FormatPAX}
	header.ModTime = time.Now()
	if mode.Type() == fs.ModeSymlink {
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, string(target)
		return a.tar.WriteHeader(header)
	}
	header.Typeflag, header.Size = tar.TypeReg, size
	if err := a.tar.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(a.tar, content)
	return err
}

// Note adds an empty member, whose name alone carries meaning.
func (a *Archive) Note(section, name string) error {
	return a.tar.WriteHeader(&tar.Header{Name: section + "/" + name, Typeflag: tar.TypeReg, Mode: 0o600})
}
