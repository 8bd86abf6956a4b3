package jail

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// landlockWithSockets is the first version of Landlock that knows who made the socket behind a path.
const landlockWithSockets = 9

// CanCloseHostSockets reports whether the kernel can tell a command's own unix sockets from the host's.
func CanCloseHostSockets() bool {
	version, _, errno := unix.RawSyscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && version >= landlockWithSockets
}

// CloseHostSockets lets the calling thread, and all that it starts, reach only the unix sockets that they make.
// Landlock also refuses every mount from then on. That would break a command's own bubblewrap, so it is no default.
func CloseHostSockets() (err error) {
	handled := unix.LandlockRulesetAttr{
		Handled_access_fs: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX | unix.LANDLOCK_ACCESS_FS_REFER,
		Scoped:            unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET,
	}
	ruleset, _, errno := unix.RawSyscall(unix.SYS_LANDLOCK_CREATE_RULESET,
		uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return errno
	}
	defer func() { err = errors.Join(err, unix.Close(int(ruleset))) }()
	root, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unix.Close(root)) }()
	// Without this rule, any ruleset stops a file from being moved or linked to another folder.
	moves := unix.LandlockPathBeneathAttr{Allowed_access: unix.LANDLOCK_ACCESS_FS_REFER, Parent_fd: int32(root)}
	_, _, errno = unix.RawSyscall6(unix.SYS_LANDLOCK_ADD_RULE,
		ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&moves)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	if _, _, errno = unix.RawSyscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
