//go:build amd64 || arm64

package sudo

import (
	"errors"
	"io"
	"os"
	"path"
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

func onStat(f fileArgs, answer int, offset uint64) handler {
	return handler{after: func(c *call) {
		if actual, ok := c.readIDs(c.args[answer] + offset); ok && c.result == 0 {
			if shown := c.seeming(c.file(f), actual); shown != actual {
				c.writeIDs(c.args[answer]+offset, shown.UID, shown.GID)
			}
		}
	}}
}

// onChown lets the call succeed where only privileges were lacking, and so not on a read-only mount.
func onChown(f fileArgs, user int) handler {
	return handler{after: func(c *call) {
		// A rootless engine answers EINVAL for an id that it doesn't map.
		if c.result != 0 && c.result != failure(unix.EPERM) && c.result != failure(unix.EINVAL) {
			return
		}
		c.result = 0
		var stat unix.Stat_t
		if file := c.file(f); unix.Lstat(file, &stat) == nil {
			before := c.seeming(file, Owner{stat.Uid, stat.Gid})
			owner := Owner{orElse(c.id(user), before.UID), orElse(c.id(user+1), before.GID)}
			c.report(c.owners.Give(file, owner, c.self))
		}
	}}
}

func onRename(from, to fileArgs) handler {
	return handler{after: func(c *call) {
		if c.result != 0 {
			return
		}
		if source, target := c.file(from.itself()), c.file(to.itself()); source != "" && target != "" {
			c.note.stale = c.note.stale || target == dpkgStatus || target == aptStates || target == apkWorld
			c.report(c.owners.move(source, target))
		}
	}}
}

func onRemove(f fileArgs) handler {
	return handler{after: func(c *call) {
		if c.result != 0 {
			return
		}
		if file := c.file(f.itself()); file != "" {
			c.report(c.owners.forget(file))
		}
	}}
}

func (c *call) report(err error) {
	if err != nil {
		warn(c.tid, "a file's owner is not kept", err)
	}
}

// onChange is for a call that only a file's owner may make. If the copy fails, so does the call, with its usual error.
func onChange(f fileArgs) handler {
	return handler{before: func(c *call) { _ = c.takeOver(c.file(f)) }}
}

func onOpen(f fileArgs, flags int) handler {
	h := onChange(f)
	h.openFlags = flags
	return h
}

// takeOver replaces a file of the image's with a copy that is the sandbox's. Only the image's folders were given to
// the sandbox's user, since giving away all files would store the image twice.
func (t *tracer) takeOver(file string) (err error) {
	var stat, dir, root unix.Stat_t
	if unix.Lstat(file, &stat) != nil || stat.Uid == t.self.UID || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil
	}
	if err := errors.Join(unix.Stat(path.Dir(file), &dir), unix.Stat("/", &root)); err != nil || dir.Dev != root.Dev {
		return err
	}
	original, err := os.Open(file)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, original.Close()) }()
	draft, err := os.CreateTemp(path.Dir(file), ".foundry-")
	if err != nil {
		return err
	}
	_, err = io.Copy(draft, original)
	err = errors.Join(err, draft.Chmod(os.FileMode(stat.Mode).Perm()), draft.Close(),
		unix.UtimesNano(draft.Name(), []unix.Timespec{stat.Atim, stat.Mtim}))
	if err == nil {
		err = os.Rename(draft.Name(), file)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return nil
}
