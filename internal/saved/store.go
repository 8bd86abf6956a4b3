// Package saved keeps a sandbox's work on the host: in the trash, and in checkpoints. Both are
// one kind of store. It may not touch a container, nor change a sandbox's files. It is not an API.
package saved

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/state"
)

// CodeNotSaved is the code of a command that stopped short because it couldn't save.
const CodeNotSaved fault.Code = "not_saved"

// ArchiveFile is the name of the archive in an entry's folder.
const ArchiveFile = "work.tar.gz"

// A store is a folder with one folder for each entry, which holds an archive and
// a JSON file that describes it. An entry comes and goes whole, by a rename.
type store[Entry any] struct {
	dir safefs.Dir
	// draft is the path of a folder for what is being written or removed. Its user holds a lock on it.
	draft   string
	file    string
	version int
}

func (s store[Entry]) path(name, file string) string { return filepath.Join(string(s.dir), name, file) }

func (s store[Entry]) read(name string) (Entry, error) {
	return state.ReadJSON[Entry](s.path(name, s.file), s.version)
}

// add stores the entry that save returns, with the archive that it has written at the given path.
func (s store[Entry]) add(name string, save func(archive string) (Entry, error)) (entry Entry, err error) {
	err = InScratch(s.draft, func() error {
		if entry, err = save(filepath.Join(s.draft, ArchiveFile)); err != nil {
			return err
		}
		if err := errors.Join(state.WriteJSON(filepath.Join(s.draft, s.file), entry), s.dir.Make(0o700)); err != nil {
			return err
		}
		if err := safefs.Dir(filepath.Dir(s.draft)).Rename(filepath.Base(s.draft), s.dir, name); err != nil {
			return err
		}
		return state.SyncDir(string(s.dir))
	})
	return entry, err
}

// remove deletes an entry. One that is absent is no error. It needs no free space on the disk.
func (s store[Entry]) remove(name string) error {
	parent := safefs.Dir(filepath.Dir(s.draft))
	if err := errors.Join(safefs.RemoveAll(s.draft), parent.Make(0o700)); err != nil {
		return err
	}
	if err := s.dir.Rename(name, parent, filepath.Base(s.draft)); err != nil {
		return fault.OnlyIf(!errors.Is(err, fs.ErrNotExist), err)
	}
	return safefs.RemoveAll(s.draft)
}

// InScratch makes dir an empty folder for as long as use takes.
func InScratch(dir string, use func() error) error {
	if err := safefs.RemoveAll(dir); err != nil {
		return err
	}
	if err := safefs.Dir(dir).Make(0o700); err != nil {
		return err
	}
	return errors.Join(use(), safefs.RemoveAll(dir))
}

// writeOnce makes one attempt to write a sandbox's archive to the disk, and returns its size.
func writeOnce(
	ctx context.Context, box *record.Sandbox, path string, options files.SaveOptions,
) (manifest snapshot.Manifest, size int64, err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600) //nolint:forbidigo // A host-only folder.
	if err != nil {
		return manifest, 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if manifest, err = box.Files().Save(ctx, file, options); err != nil {
		return manifest, 0, err
	}
	size, err = file.Seek(0, io.SeekCurrent)
	return manifest, size, errors.Join(err, file.Sync())
}

// WriteArchive writes the archive of a sandbox that stays, and starts over if that changes meanwhile.
func WriteArchive(
	ctx context.Context, box *record.Sandbox, path string, options files.SaveOptions,
) (manifest snapshot.Manifest, size int64, err error) {
	const attempts = 8
	options.Base, options.UnchangedRefs = box.Base, true
	for range attempts {
		if manifest, size, err = writeOnce(ctx, box, path, options); !errors.Is(err, safefs.ErrChanged) {
			return manifest, size, err
		}
	}
	return manifest, 0, fault.New(CodeNotSaved, "%s changes too fast to be saved: %w", box.Name, err).
		Hint("try again, or first `foundry stop %s`", box.Name)
}

// ReadArchive opens an archive for as long as use takes.
func ReadArchive(path string, use func(io.Reader) error) error {
	file, err := os.Open(path) //nolint:forbidigo // A host-only folder.
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}
