package sudo

import (
	"errors"
	"fmt"
	"os"
	"path"
)

// Owner is a file's user and group. The zero value is root's.
type Owner struct{ UID, GID uint32 }

// Owners is a folder that remembers whom files were given to, since in truth they stay with the sandbox's user. It
// mirrors their real paths, and so outlasts a restart and works on any file system.
type Owners string

// SandboxOwners are those of a sandbox's root.
const SandboxOwners Owners = "/var/lib/foundry/owners"

// ownerLink is a symlink in a path's mirror, whose text is UID:GID. It is read in one call.
const ownerLink = ".foundry-owner"

func (o Owners) mirror(file string) string { return path.Join(string(o), file) }

// recorded returns whom the file itself was given to.
func (o Owners) recorded(file string) (owner Owner, found bool) {
	text, err := os.Readlink(path.Join(o.mirror(file), ownerLink))
	if err == nil {
		_, err = fmt.Sscanf(text, "%d:%d", &owner.UID, &owner.GID)
	}
	return owner, err == nil
}

// inherited returns the owner of the nearest folder above file that was given away, unless that is root. So what a
// service makes in its own folder is its own, with no record.
func (o Owners) inherited(file string) (Owner, bool) {
	for file = path.Dir(file); len(file) > 1; file = path.Dir(file) {
		if owner, found := o.recorded(file); found {
			return owner, owner.UID != 0
		}
	}
	return Owner{}, false
}

// of returns a file's owner, if anything says who that is.
func (o Owners) of(file string) (Owner, bool) {
	if owner, found := o.recorded(file); found {
		return owner, true
	}
	return o.inherited(file)
}

// Give makes owner the file's. self is the sandbox's user, whose files need no record, and neither do root's.
func (o Owners) Give(file string, owner, self Owner) error {
	before, known := o.of(file)
	if known && before == owner || !known && (owner == Owner{} || owner == self) {
		return nil
	}
	link := path.Join(o.mirror(file), ownerLink)
	if err := errors.Join(os.MkdirAll(path.Dir(link), 0o755), os.RemoveAll(link)); err != nil {
		return err
	}
	return os.Symlink(fmt.Sprintf("%d:%d", owner.UID, owner.GID), link)
}

// knows reports whether a file, or any below it, may have a record.
func (o Owners) knows(file string) bool {
	_, err := os.Lstat(o.mirror(file))
	return err == nil && len(file) > 1
}

// move follows the rename of a file that it knows.
func (o Owners) move(from, to string) error {
	if err := errors.Join(o.forget(to), os.MkdirAll(path.Dir(o.mirror(to)), 0o755)); err != nil {
		return err
	}
	return os.Rename(o.mirror(from), o.mirror(to))
}

func (o Owners) forget(file string) error { return os.RemoveAll(o.mirror(file)) }
