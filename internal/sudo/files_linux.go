//go:build amd64 || arm64

package sudo

import (
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Where the user lies in the answers of stat and statx. The group follows it.
const (
	statOwner  = uint64(unsafe.Offsetof(unix.Stat_t{}.Uid))
	statxOwner = uint64(unsafe.Offsetof(unix.Statx_t{}.Uid))
)

func fileHandlers() map[uint64]handler {
	return map[uint64]handler{
		unix.SYS_FSTAT:      onStat(byDescriptor(), 1, statOwner),
		unix.SYS_NEWFSTATAT: onStat(inDir(0).withFlags(3), 2, statOwner),
		unix.SYS_STATX:      onStat(inDir(0).withFlags(2), 4, statxOwner),
		unix.SYS_FCHOWN:     onChown(byDescriptor(), 1),
		unix.SYS_FCHOWNAT:   onChown(inDir(0).withFlags(4), 2),
		unix.SYS_RENAMEAT:   onRename(inDir(0), inDir(2)),
		unix.SYS_RENAMEAT2:  onRename(inDir(0), inDir(2)),
		unix.SYS_UNLINKAT:   onRemove(inDir(0)),
		unix.SYS_OPENAT:     onOpen(inDir(0), 2),
		unix.SYS_LINKAT:     onChange(inDir(0).itself()),
		unix.SYS_FCHMODAT:   onChange(inDir(0)),
		unix.SYS_FCHMODAT2:  onChange(inDir(0).withFlags(3)),
		unix.SYS_UTIMENSAT:  onChange(inDir(0).withFlags(3)),
		unix.SYS_TRUNCATE:   onChange(byName(0)),
	}
}

// seeming is the owner that the caller is shown. A file of the sandbox's user that was given to nobody is its own.
func (c *call) seeming(file string, actual Owner) Owner {
	if owner, found := c.owners.recorded(file); found {
		return owner
	}
	if actual.UID != c.self.UID {
		return actual
	}
	// Scripts that stop a service check whose process it is.
	if pid, err := strconv.Atoi(strings.TrimPrefix(file, "/proc/")); err == nil {
		if id, pretends := c.identityOf(pid); pretends {
			return id.owner()
		}
		return actual
	}
	if owner, found := c.owners.inherited(file); found {
		return owner
	}
	return c.caller().owner()
}

// ownerOf returns a file's real owner.
func ownerOf(file string) (_ Owner, exists bool) {
	var stat unix.Stat_t
	err := unix.Lstat(file, &stat)
	return Owner{stat.Uid, stat.Gid}, err == nil
}

func onStat(f fileArgs, answer int, offset uint64) handler {
	return handler{begin: func(c *call) func() {
		file := c.file(f)
		actual, exists := ownerOf(file)
		if !exists {
			return nil
		}
		shown := c.seeming(file, actual)
		if shown == actual {
			return nil
		}
		return c.onSuccess(func() { c.writeIDs(c.args[answer]+offset, shown.UID, shown.GID) })
	}}
}

func (c *call) onSuccess(end func()) func() {
	return func() {
		if c.result == 0 {
			end()
		}
	}
}

// onChown lets the call succeed where only privileges were lacking, and so not on a read-only mount.
func onChown(f fileArgs, user int) handler {
	return afterwards(func(c *call) {
		// A rootless engine answers EINVAL for an id that it doesn't map.
		if c.result != 0 && c.result != failure(unix.EPERM) && c.result != failure(unix.EINVAL) {
			return
		}
		c.result = 0
		file := c.file(f)
		if actual, exists := ownerOf(file); exists {
			before := c.seeming(file, actual)
			owner := Owner{orElse(c.id(user), before.UID), orElse(c.id(user+1), before.GID)}
			c.report(c.owners.Give(file, owner, c.self))
		}
	})
}

func onRename(from, to fileArgs) handler {
	return handler{begin: func(c *call) func() {
		source, target := c.file(from.itself()), c.file(to.itself())
		c.note.stale = c.note.stale || target == dpkgStatus || target == aptStates || target == apkWorld
		if target == "" || source == target || !c.owners.knows(source) {
			return nil
		}
		return c.onSuccess(func() { c.report(c.owners.move(source, target)) })
	}}
}

func onRemove(f fileArgs) handler {
	return handler{begin: func(c *call) func() {
		file := c.file(f.itself())
		if !c.owners.knows(file) {
			return nil
		}
		return c.onSuccess(func() { c.report(c.owners.forget(file)) })
	}}
}

func (c *call) report(err error) {
	if err != nil {
		warn(c.tid, "a file's owner is not kept", err)
	}
}
