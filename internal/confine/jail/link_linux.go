package jail

import (
	"errors"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"foundry/internal/confine/files"
)

// MountLink mounts a symlink in a confinement whose command has yet to start. Bubblewrap would follow it instead.
func MountLink(mounts Namespace, link files.Link) error {
	var pinned runtime.Pinner
	defer pinned.Unpin()
	pin := func(pointer unsafe.Pointer) uintptr {
		pinned.Pin(pointer)
		return uintptr(pointer)
	}
	text := func(s string) uintptr { return pin(unsafe.Pointer(&[]byte(s + "\x00")[0])) }
	// The command's own bubblewrap would follow the symlink to set any of these that it found missing.
	attributes := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV}
	const copyLink = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_SYMLINK_NOFOLLOW
	// The paths are absolute, so the calls need no folder to start from.
	results, err := mounts.do(
		call{unix.SYS_OPEN_TREE, [5]uintptr{0, text(link.Source), copyLink}},
		call{unix.SYS_MOUNT_SETATTR, [5]uintptr{
			firstResult, text(""), unix.AT_EMPTY_PATH, pin(unsafe.Pointer(attributes)), unsafe.Sizeof(*attributes),
		}},
		call{unix.SYS_MOVE_MOUNT, [5]uintptr{firstResult, text(""), 0, text(link.Path), unix.MOVE_MOUNT_F_EMPTY_PATH}},
	)
	if len(results) > 0 {
		err = errors.Join(err, unix.Close(results[0]))
	}
	return err
}
