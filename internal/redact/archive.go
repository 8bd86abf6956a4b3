package redact

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// RemoveKeysFromArchive is RemoveKeys for the vault in the folder dir of a .tar.gz.
// It replaces the archive, whole, only if there is a key to remove.
func RemoveKeysFromArchive(ctx context.Context, archive, dir string) (err error) {
	vault := path.Join(dir, FileName)
	found, err := copyWithoutKeys(ctx, archive, vault, io.Discard)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || !found {
		return err
	}
	draft, err := os.OpenFile(filepath.Clean(archive+".draft"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	packed := gzip.NewWriter(draft)
	_, err = copyWithoutKeys(ctx, archive, vault, packed)
	if err := errors.Join(err, packed.Close(), draft.Sync(), draft.Close()); err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return os.Rename(draft.Name(), archive)
}

// copyWithoutKeys passes the tar stream on byte for byte, but for the keys.
func copyWithoutKeys(ctx context.Context, archive, vault string, to io.Writer) (found bool, err error) {
	file, err := os.Open(filepath.Clean(archive))
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return false, fmt.Errorf("read %s: %w", archive, err)
	}
	stream := &switchableTee{ctx: ctx, from: unpacked, to: to}
	for reader := tar.NewReader(stream); err == nil; {
		var header *tar.Header
		if header, err = reader.Next(); err != nil || header.Name != vault || header.Size > 2*maxStored {
			continue
		}
		data := make([]byte, header.Size)
		stream.to = io.Discard
		_, err = io.ReadFull(reader, data)
		stream.to, found = to, len(blankKeys(data)) > 0
		if err == nil {
			_, err = to.Write(data)
		}
	}
	if errors.Is(err, io.EOF) {
		// Only its end shows whether the stream's checksum holds.
		_, err = io.Copy(io.Discard, stream)
	}
	if err != nil {
		return false, fmt.Errorf("read %s: %w", archive, err)
	}
	return found, nil
}

// switchableTee is an io.TeeReader that ends with ctx, and whose writer can be changed.
type switchableTee struct {
	ctx  context.Context
	from io.Reader
	to   io.Writer
}

func (p *switchableTee) Read(buffer []byte) (int, error) {
	if err := context.Cause(p.ctx); err != nil {
		return 0, err
	}
	return io.TeeReader(p.from, p.to).Read(buffer)
}
