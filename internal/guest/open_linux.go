package guest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"foundry/internal/sudo"
)

// opener applies an Opening to the files below root, which is "" but in tests.
type opener struct {
	Opening
	root string
	// kept are the folders and links on the way to a mount point, which the user can't rename. A folder is true if
	// it holds another of them, and so has to be sticky.
	kept map[string]bool
}

// runOpen is OpenArgument.
func runOpen(request io.Reader, program string) error {
	o := opener{kept: map[string]bool{}}
	if err := json.NewDecoder(request).Decode(&o.Opening); err != nil {
		return err
	}
	if err := o.open(program); err != nil {
		return err
	}
	return checkClosed(o.UID, "/", ownFolder)
}

func (o *opener) open(program string) error {
	// A script may call sudo by its path, or with a PATH of its own. The image's can't work without privileges.
	for _, link := range []string{"/usr/bin/" + sudo.Name, "/usr/local/bin/" + sudo.Name} {
		create := func(draft string) error { return os.Symlink(program, draft) }
		if err := replaceInRoot(o.root+"/", link, create); err != nil {
			return err
		}
	}
	if hidden, _ := os.ReadDir(o.root + o.Home); len(hidden) > 0 && onSameDisk(o.root+"/", o.root+o.Home) {
		err := errors.Join(os.RemoveAll(o.root+ImageHome), os.CopyFS(o.root+ImageHome, os.DirFS(o.root+o.Home)))
		if err != nil {
			return err
		}
	}
	// An image that was committed from a sandbox has that sandbox's accounts and certificate.
	if err := os.RemoveAll(o.root + "/" + setUpMark); err != nil {
		return err
	}
	for _, point := range append(o.MountPoints, program) {
		if err := o.keepWay(point); err != nil {
			return fmt.Errorf("the way to %s: %w", point, err)
		}
	}
	// The records of owners are written last, since they have to be opened too.
	owners := sudo.Owners(o.root) + sudo.SandboxOwners
	if err := errors.Join(os.MkdirAll(string(owners), 0o755), o.openBelow("/", owners)); err != nil {
		return err
	}
	if err := o.openBelow(string(sudo.SandboxOwners), ""); err != nil {
		return err
	}
	return errors.Join(os.Chown(o.root+ownFolder, o.Keeper, o.Keeper), os.Chmod(o.root+ownFolder, 0o755))
}

// keepWay follows a path as the engine does, and adds what it passes to kept. What lies in / needs no keeping, and
// neither does the mount point, which can't be renamed while it is one.
func (o *opener) keepWay(point string) error {
	const mostLinks = 40
	dir, rest := "/", strings.Split(point, "/")
	for links := 0; len(rest) > 0 && onSameDisk(o.root+"/", o.root+dir); {
		name, entry := rest[0], path.Join(dir, rest[0])
		rest = rest[1:]
		target, notLink := os.Readlink(o.root + entry)
		if name == "" || name == "." || name == ".." || notLink != nil && len(rest) == 0 {
			dir = entry
			continue
		}
		if _, isKept := o.kept[entry]; dir != "/" {
			if o.kept[dir] = true; !isKept {
				o.kept[entry] = false
			}
		}
		if notLink != nil {
			if dir = entry; onSameDisk(o.root+"/", o.root+dir) {
				if err := os.MkdirAll(o.root+dir, 0o755); err != nil {
					return err
				}
			}
			continue
		}
		if links++; links > mostLinks {
			return syscall.ELOOP
		}
		if rest = slices.Concat(strings.Split(target, "/"), rest); path.IsAbs(target) {
			dir = "/"
		}
	}
	return nil
}

// openBelow opens all that a folder holds, and tells owners, if that is set, whose it was.
func (o *opener) openBelow(dir string, owners sudo.Owners) error {
	entries, err := os.ReadDir(o.root + dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if name == ownFolder || info.IsDir() && !onSameDisk(o.root+"/", o.root+name) {
			continue
		}
		if err := o.openOne(name, info, owners); err != nil {
			return err
		}
		if info.IsDir() && o.root+name != string(owners) {
			if err := o.openBelow(name, owners); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *opener) openOne(name string, info fs.FileInfo, owners sudo.Owners) (err error) {
	stat, mode, uid := info.Sys().(*syscall.Stat_t), info.Mode(), o.UID
	sticky, isKept := o.kept[name]
	switch {
	case isKept && sticky:
		uid, mode = o.Keeper, mode|0o070|fs.ModeSticky
	case isKept:
		uid, mode = o.Keeper, mode|0o070
	case mode.IsDir():
		mode |= 0o700
	case !o.kept[path.Dir(name)] && !isChangedInPlace(name, info):
		return nil
	}
	if owners != "" && !isKept {
		self := sudo.Owner{UID: uint32(o.UID), GID: uint32(o.GID)}
		err = owners.Give(name, sudo.Owner{UID: stat.Uid, GID: stat.Gid}, self)
	}
	if int(stat.Uid) != uid || isKept {
		err = errors.Join(err, os.Lchown(o.root+name, uid, o.GID))
	}
	if mode != info.Mode() && mode.IsDir() {
		err = errors.Join(err, os.Chmod(o.root+name, mode))
	}
	return err
}

// isChangedInPlace picks the files that the user gets beside the folders: settings, state, and those that couldn't be
// read otherwise. To give a file away is to store it again, and the others can be replaced.
func isChangedInPlace(name string, info fs.FileInfo) bool {
	mode := info.Mode()
	private := mode&0o004 == 0 || mode&0o100 != 0 && mode&0o001 == 0
	return mode.IsRegular() && (private || strings.HasPrefix(name, "/etc/") || strings.HasPrefix(name, "/var/"))
}
