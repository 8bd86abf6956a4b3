package redact

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"foundry/internal/safefs"
)

const (
	// kindKey is the one kind of finding that is never stored, and so never turned back.
	kindKey = "KEY"
	// maxLogin is how far before a password the start of its URL is looked for.
	maxLogin = 256
)

var (
	keyToken = lazy(tokenPrefix + kindKey + `_[0-9a-f]{12}`)
	urlLogin = lazy(`://[^\s/@:]*:[^\s/@]*$`)
)

// KeyTokens lists the tokens in text that stand for keys.
func KeyTokens(text string) []string { return keyToken().FindAllString(text, -1) }

// startsPassword reports whether what looks like an email address after before
// is a URL's password and host, as in postgres://app:secret@db.example.com.
func startsPassword(before []byte) bool { return urlLogin().Match(lastBytes(before, maxLogin)) }

func lastBytes(text []byte, count int) []byte { return text[max(0, len(text)-count):] }

// blankKeys overwrites with spaces the lines of a vault's file that hold a key, as those of earlier versions may.
func blankKeys(data []byte) (blanked []finding) {
	start := 0
	for line := range bytes.Lines(data) {
		// A torn line is no JSON, and may still hold most of a key.
		if bytes.Contains(line, []byte(`"token":"`+tokenPrefix+kindKey+"_")) {
			end := start + len(bytes.TrimSuffix(line, []byte("\n")))
			copy(line, bytes.Repeat([]byte(" "), end-start))
			blanked = append(blanked, finding{kindKey, start, end})
		}
		start += len(line)
	}
	return blanked
}

// RemoveKeys removes the keys from the vault in dir, if there is one.
func RemoveKeys(dir string) error {
	_, err := readWithoutKeys(filepath.Join(dir, FileName))
	return err
}

// readWithoutKeys blanks the lines in place, so that it loses none that another process appends meanwhile.
func readWithoutKeys(path string) (data []byte, err error) {
	if data, err = os.ReadFile(filepath.Clean(path)); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	blanked := blankKeys(data)
	if err != nil || len(blanked) == 0 {
		return data, err
	}
	file, err := os.OpenFile(filepath.Clean(path), os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	for _, line := range blanked {
		if _, err = file.WriteAt(data[line.start:line.end], int64(line.start)); err != nil {
			break
		}
	}
	return data, errors.Join(err, file.Sync(), file.Close())
}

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
