package redact

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"foundry/internal/safefs"
)

// RemoveKeysFromArchive is RemoveKeys for the vault in the folder dir of a .tar.gz.
// It replaces the archive, whole, only if there is a key to remove.
func RemoveKeysFromArchive(ctx context.Context, archive, dir string) (err error) {
	vault := path.Join(dir, FileName)
	found, err := copyWithoutKeys(ctx, archive, vault, io.Discard)
	if err != nil || !found {
		return safefs.IgnoreMissing(err)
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
	// All that is read is copied to tee, which is switched off while the vault is read.
	tee := &struct{ io.Writer }{to}
	stream := io.TeeReader(safefs.Interruptible(ctx, unpacked), tee)
	for reader := tar.NewReader(stream); err == nil; {
		var header *tar.Header
		if header, err = reader.Next(); err != nil || header.Name != vault || header.Size > 2*maxStored {
			continue
		}
		data := make([]byte, header.Size)
		tee.Writer = io.Discard
		_, err = io.ReadFull(reader, data)
		tee.Writer, found = to, len(blankKeys(data)) > 0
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
