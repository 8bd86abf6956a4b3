package redact

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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
