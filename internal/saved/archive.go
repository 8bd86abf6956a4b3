package saved

import (
	"context"
	"errors"
	"io"
	"os"

	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
)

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
