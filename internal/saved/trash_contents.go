package saved

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/record"
	"foundry/state"
)

// contentsNote, beside an entry's archive, spares a second look into that.
type contentsNote struct {
	Version int `json:"version"`
	files.Contents
}

const (
	contentsFile    = "contents.json"
	contentsVersion = 1
)

// Contents returns the work that an entry holds.
func (entry TrashEntry) Contents(ctx context.Context, host *record.Host) (files.Contents, error) {
	// Under the id's lock, and not the name's, which a sandbox that exists may have.
	store := trash(host, entry.ID)
	path := store.path(entry.ID, contentsFile)
	if note, err := state.ReadJSON[contentsNote](path, contentsVersion); err == nil {
		return note.Contents, nil
	}
	note, checkout := contentsNote{Version: contentsVersion}, entry.checkout(host)
	err := host.WithLock(ctx, entry.ID, func() error {
		return InScratch(store.draft, func() error {
			return ReadArchive(entry.Archive(host), func(archive io.Reader) (err error) {
				note.Contents, err = files.ReadSavedContents(
					ctx, checkout, entry.Sandbox.Settings.Git.Submodules, store.draft, archive, entry.Snapshot)
				return err
			})
		})
	})
	if err != nil {
		return note.Contents, err
	}
	err = state.WriteJSON(path, note)
	return note.Contents, fault.OnlyIf(!errors.Is(err, fs.ErrNotExist), err) // removed meanwhile
}
