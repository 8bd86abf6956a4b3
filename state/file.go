package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"foundry/internal/fault"
)

// The codes of a stored file that can't be used.
const (
	CodeNewerFormat fault.Code = "newer_format"
	CodeDamaged     fault.Code = "damaged_state"
)

// WriteFile replaces path so that a crash or a full disk leaves the old
// content or the new: write, fsync, rename, fsync of the folder.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	err := renameio.WriteFile(path, data, mode, renameio.WithTempDir(dir), renameio.WithStaticPermissions(mode))
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return SyncDir(dir)
}

// SyncDir makes the creations, renames and removals in dir durable.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// WriteJSON stores value at path with WriteFile, for the owner alone.
func WriteJSON[T any](path string, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return fmt.Errorf("encode %s: %w", path, err)
	}
	return WriteFile(path, append(data, '\n'), 0o600)
}

// ReadJSON reads a file that has a "version" from 1 to newest. The error is
// fs.ErrNotExist, or has CodeNewerFormat or CodeDamaged, where one applies.
func ReadJSON[T any](path string, newest int) (T, error) {
	var value T
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	version, err := versionOf(data)
	if err != nil {
		return value, fault.New(CodeDamaged, "%s is damaged: %w", path, err)
	}
	if version > newest {
		return value, fault.New(CodeNewerFormat, "%s has format %d, and this foundry knows up to %d",
			path, version, newest).
			Hint("upgrade foundry; the file was left as it is")
	}
	if version < 1 {
		return value, fault.New(CodeDamaged, "%s is damaged: it has no version", path)
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, fault.New(CodeDamaged, "%s is damaged: %w", path, err)
	}
	return value, nil
}

// versionOf reads no further than the version if that comes first, which halves the cost of reading a record.
func versionOf(data []byte) (int, error) {
	var head struct {
		Version int `json:"version"`
	}
	first, _, _ := bytes.Cut(data, []byte(","))
	if json.Unmarshal(slices.Concat(first, []byte("}")), &head) == nil && head.Version != 0 {
		return head.Version, nil
	}
	err := json.Unmarshal(data, &head)
	return head.Version, err
}

// ReadJSONOr is ReadJSON for a file that need not exist. It then returns missing.
func ReadJSONOr[T any](path string, newest int, missing T) (T, error) {
	value, err := ReadJSON[T](path, newest)
	if errors.Is(err, fs.ErrNotExist) {
		return missing, nil
	}
	return value, err
}
