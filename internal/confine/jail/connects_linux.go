package jail

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// A command's loopback is its own, so a connection that was meant for the host's fails
// without reaching the gateway. Only a look at the command's calls tells which port it wanted.

// notification is struct seccomp_notif, and answer is struct seccomp_notif_resp.
type (
	notification struct {
		id     uint64
		thread uint32
		_      [5]uint32
		args   [6]uint64
	}
	answer struct {
		id    uint64
		_     [3]uint32
		flags uint32
	}
)

// WatchConnects calls seen before each TCP connection that the children of the calling thread make to
// localhost. It decides nothing. Before Linux 5.19, or where another program watches already, it does nothing.
func WatchConnects(seen func(port uint16)) error {
	notify, allow := bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF}, bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	// Filter has refused the calls of other architectures already.
	raw, err := bpf.Assemble(slices.Concat(block{load(numberOffset)}, anyOf(notify, unix.SYS_CONNECT), block{allow}))
	if err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	// With the second flag, a signal can't fail a call that is being looked at.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	listener, _, errno := unix.RawSyscall(unix.SYS_SECCOMP,
		unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	switch errno {
	case 0:
	case unix.EINVAL, unix.EBUSY:
		return nil
	default:
		return errno
	}
	// A signal can still end a call that has yet to be received, so the caller hands its CPU straight to the receiver.
	// Before Linux 6.6 this fails, and the wait is a little longer.
	_ = unix.IoctlSetInt(int(listener), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	go answerCalls(listener, seen)
	return nil
}

// answerCalls lets each call go on, until the process ends.
func answerCalls(listener uintptr, seen func(port uint16)) {
	for {
		var call notification
		// This and the answer fail if a signal has taken the caller out of its call.
		if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&call)) != 0 {
			continue
		}
		if to := call.address(); isLocalhost(to.Addr()) && call.isTCP() {
			seen(to.Port())
		}
		goOn := answer{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&goOn))
	}
}

func ioctl(descriptor, request uintptr, argument unsafe.Pointer) unix.Errno {
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, descriptor, request, uintptr(argument)); errno != unix.EINTR {
			return errno
		}
	}
}

// address is not valid if it is of another family than IP's, or if the caller's memory can't be read.
func (n notification) address() netip.AddrPort {
	var raw [unix.SizeofSockaddrInet6]byte
	remote := []unix.RemoteIovec{{Base: uintptr(n.args[1]), Len: int(min(uint32(n.args[2]), uint32(len(raw))))}}
	local := []unix.Iovec{{Base: &raw[0], Len: unix.SizeofSockaddrInet6}}
	if _, err := unix.ProcessVMReadv(int(n.thread), local, remote, 0); err != nil {
		return netip.AddrPort{}
	}
	var addr netip.Addr
	switch binary.NativeEndian.Uint16(raw[:]) {
	case unix.AF_INET:
		addr = netip.AddrFrom4([4]byte(raw[4:]))
	case unix.AF_INET6:
		addr = netip.AddrFrom16([16]byte(raw[8:])).Unmap()
	}
	return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(raw[2:]))
}

// isTCP tells a connection from the UDP one by which getaddrinfo sorts addresses.
func (n notification) isTCP() bool {
	name := make([]byte, 32)
	_, err := unix.Getxattr(fmt.Sprintf("/proc/%d/fd/%d", n.thread, int32(n.args[0])), "system.sockprotoname", name)
	return err == nil && strings.Contains(string(name), "TCP")
}

// isLocalhost leaves out the gateway's addresses on the loopback. To the kernel, 0.0.0.0 means localhost too.
func isLocalhost(addr netip.Addr) bool {
	return addr.IsUnspecified() || slices.Contains(localhost, addr)
}
