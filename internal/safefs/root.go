// Package safefs reads, writes, archives and removes folders that a sandbox has written. It stays inside the folder,
// follows no symlink, not even one that stays inside, and opens no special file. It is not an API.
package safefs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// ErrUnsafe marks a path that leads through a symlink or to a special file.
var ErrUnsafe = errors.New("is a symlink or a special file")

// ErrChanged marks a file that was replaced between Lstat and Open.
var ErrChanged = errors.New("was replaced while it was read")

// Root is an open folder. Its methods take slash-separated names below it.
type Root struct{ names resolver }

func rootOf(dir *os.Root) *Root { return &Root{resolver{top: dir}} }

// OpenRoot opens a folder that no sandbox can replace.
func OpenRoot(dir string) (*Root, error) {
	opened, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return rootOf(opened), nil
}

// In runs use on the folder dir.
func In(dir string, use func(*Root) error) error {
	root, err := OpenRoot(dir)
	if err != nil {
		return err
	}
	return errors.Join(use(root), root.Close())
}

// Close releases the folder.
func (r *Root) Close() error { return errors.Join(r.names.closeParents(0), r.names.top.Close()) }

// keepParents leaves a name's parents open for the next call, so that calls on neighbouring names cost the same at
// any depth. From then on r is for one goroutine, and doesn't notice if somebody else moves a folder that it has open.
func (r *Root) keepParents() { r.names.keep = true }

// get returns what find makes of name, in the folder that holds it.
func get[T any](r *Root, name string, find func(parent *os.Root, base string) (T, error)) (found T, err error) {
	err = r.names.inParent(name, false, func(parent *os.Root, base string) (err error) {
		found, err = find(parent, base)
		return err
	})
	return found, err
}

// Lstat describes name, which may itself be a symlink.
func (r *Root) Lstat(name string) (fs.FileInfo, error) { return get(r, name, (*os.Root).Lstat) }

// Readlink returns the target of a symlink.
func (r *Root) Readlink(name string) (string, error) { return get(r, name, (*os.Root).Readlink) }

// Open opens a regular file for reading.
func (r *Root) Open(name string) (*os.File, error) {
	return get(r, name, func(parent *os.Root, base string) (f *os.File, err error) {
		// Git replaces files by rename, so a second try finds the new one.
		for tries := 1; ; tries++ {
			info, err := parent.Lstat(base)
			if err == nil {
				f, err = openSame(parent, base, info)
			}
			if !errors.Is(err, ErrChanged) || tries == 4 {
				return f, err
			}
		}
	})
}

// ReadFile reads a regular file of at most limit bytes.
func (r *Root) ReadFile(name string, limit int64) ([]byte, error) {
	f, err := r.Open(name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err == nil && int64(len(data)) > limit {
		err = fmt.Errorf("%s is larger than %d bytes", name, limit)
	}
	return data, errors.Join(err, f.Close())
}

// In runs use on the folder name.
func (r *Root) In(name string, use func(*Root) error) error {
	inside, err := get(r, name, func(parent *os.Root, base string) (*os.Root, error) {
		return descend(parent, base, false)
	})
	if err != nil {
		return err
	}
	root := rootOf(inside)
	return errors.Join(use(root), root.Close())
}

// ReadDir lists a folder in name order.
func (r *Root) ReadDir(name string) (entries []fs.DirEntry, err error) {
	err = r.In(name, func(inside *Root) error {
		entries, err = fs.ReadDir(inside.names.top.FS(), ".")
		return err
	})
	return entries, err
}

// MkdirAll makes the folder name and its parents.
func (r *Root) MkdirAll(name string) error {
	return r.names.inParent(name, true, func(parent *os.Root, base string) error {
		_, err := folderInfo(parent, base, true)
		return err
	})
}

// Create makes a file that doesn't exist yet, and its parents.
func (r *Root) Create(name string, mode fs.FileMode) (f *os.File, err error) {
	err = r.names.inParent(name, true, func(parent *os.Root, base string) error {
		f, err = parent.OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		return err
	})
	return f, err
}

// Write puts a new file in name's place, making its parents.
func (r *Root) Write(name string, content io.Reader, mode fs.FileMode) error {
	return r.write(name, mode, func(f *os.File) error {
		_, err := io.Copy(f, content)
		return err
	})
}

func (r *Root) write(name string, mode fs.FileMode, fill func(*os.File) error) error {
	var f *os.File
	err := r.replace(name, func(parent *os.Root, base string) (err error) {
		f, err = parent.OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(fill(f), f.Chmod(mode), f.Close())
}

// WriteFile is Write for content that is at hand.
func (r *Root) WriteFile(name string, content []byte, mode fs.FileMode) error {
	return r.Write(name, bytes.NewReader(content), mode)
}

// Symlink puts a symlink in name's place, making its parents.
func (r *Root) Symlink(name, target string) error {
	return r.replace(name, func(parent *os.Root, base string) error { return parent.Symlink(target, base) })
}

func (r *Root) replace(name string, create func(parent *os.Root, base string) error) error {
	return r.names.inParent(name, true, func(parent *os.Root, base string) error {
		if err := IgnoreMissing(parent.Remove(base)); err != nil {
			return err
		}
		return create(parent, base)
	})
}

// Remove removes a file, a symlink or an empty folder.
func (r *Root) Remove(name string) error { return r.names.inParent(name, false, (*os.Root).Remove) }

// Chmod sets the mode of a file or folder.
func (r *Root) Chmod(name string, mode fs.FileMode) error {
	return r.change("chmod", name, func(parent int, base string) error { return chmodAt(parent, base, mode) })
}

func modeBits(mode fs.FileMode) uint32 {
	bits := uint32(mode.Perm())
	for flag, bit := range map[fs.FileMode]uint32{
		fs.ModeSetuid: unix.S_ISUID, fs.ModeSetgid: unix.S_ISGID, fs.ModeSticky: unix.S_ISVTX,
	} {
		if mode&flag != 0 {
			bits |= bit
		}
	}
	return bits
}

// SetModTime sets the time at which a file or folder was last changed.
func (r *Root) SetModTime(name string, changed time.Time) error {
	return r.change("chtimes", name, func(parent int, base string) error {
		times := []unix.Timespec{unix.NsecToTimespec(time.Now().UnixNano()), unix.NsecToTimespec(changed.UnixNano())}
		return unix.UtimesNanoAt(parent, base, times, unix.AT_SYMLINK_NOFOLLOW)
	})
}

// change refuses a symlink. One may still be swapped in after Lstat, so apply must not follow it.
func (r *Root) change(op, name string, apply func(parent int, base string) error) error {
	return r.names.inOpenParent(name, func(parent int, base string) error {
		var stat unix.Stat_t
		err := unix.Fstatat(parent, base, &stat, unix.AT_SYMLINK_NOFOLLOW)
		if kind := stat.Mode & unix.S_IFMT; err == nil && kind != unix.S_IFDIR && kind != unix.S_IFREG {
			return ErrUnsafe
		}
		if err == nil {
			err = apply(parent, base)
		}
		if err != nil {
			return &fs.PathError{Op: op, Path: base, Err: err}
		}
		return nil
	})
}

// Rename moves name to newName in the folder to, which may be r itself.
func (r *Root) Rename(name string, to *Root, newName string) error {
	return r.between("rename", name, to, newName, unix.Renameat)
}

// between makes a system call that takes two names, each with its open parent.
func (r *Root) between(op, name string, to *Root, newName string, call func(int, string, int, string) error) error {
	return r.names.inOpenParent(name, func(from int, base string) error {
		return to.names.inOpenParent(newName, func(into int, newBase string) error {
			if err := call(from, base, into, newBase); err != nil {
				return &os.LinkError{Op: op, Old: name, New: newName, Err: err}
			}
			return nil
		})
	})
}
