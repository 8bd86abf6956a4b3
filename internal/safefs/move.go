package safefs

import (
	"context"
	"errors"
	"path"

	"golang.org/x/sys/unix"
)

// Move moves name to newName, which must be free, also between file systems. newName appears whole or not at all.
func (r *Root) Move(ctx context.Context, name, newName string) error {
	err := r.between("move", name, r, newName, renameNew)
	if !errors.Is(err, unix.EXDEV) {
		return err
	}
	// The name is fixed, so that a second try clears away what a killed one has left.
	partial := path.Join(path.Dir(newName), "."+path.Base(newName)+".foundry-partial")
	if err = r.RemoveAll(partial); err == nil {
		err = r.Copy(ctx, name, r, partial)
	}
	if err == nil {
		err = r.between("move", partial, r, newName, renameNew)
	}
	if err != nil {
		return errors.Join(err, r.RemoveAll(partial))
	}
	return r.RemoveAll(name)
}
