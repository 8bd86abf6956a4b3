package jail

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

var localhost = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

// Listens reports whether a TCP server listens at a port of the caller's localhost. It asks
// the kernel, so the server sees no connection. If the kernel doesn't say, it reports false.
func Listens(port uint16) bool {
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return false
	}
	defer unix.Close(socket) //nolint:errcheck // It only carried questions.
	return slices.ContainsFunc(localhost, func(addr netip.Addr) bool {
		if _, err := unix.Write(socket, lookUp(netip.AddrPortFrom(addr, port))); err != nil {
			return false
		}
		// The kernel has answered by the time that the write returns.
		reply := make([]byte, unix.SizeofNlMsghdr)
		_, _, err := unix.Recvfrom(socket, reply, unix.MSG_DONTWAIT)
		return err == nil && binary.NativeEndian.Uint16(reply[4:]) == unix.SOCK_DIAG_BY_FAMILY
	})
}

// lookUp returns the sock_diag request for the socket that a new connection to address would find.
func lookUp(address netip.AddrPort) []byte {
	// This is struct inet_diag_req_v2.
	const size, portAt, addrAt, cookieAt = 56, 8, 12, 48
	request := make([]byte, size)
	request[0], request[1] = unix.AF_INET, unix.IPPROTO_TCP
	if address.Addr().Is6() {
		request[0] = unix.AF_INET6
	}
	binary.BigEndian.PutUint16(request[portAt:], address.Port())
	copy(request[addrAt:], address.Addr().AsSlice())
	const anyCookie = ^uint64(0)
	binary.NativeEndian.PutUint64(request[cookieAt:], anyCookie)

	header := make([]byte, unix.SizeofNlMsghdr)
	binary.NativeEndian.PutUint32(header, unix.SizeofNlMsghdr+size)
	binary.NativeEndian.PutUint16(header[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(header[6:], unix.NLM_F_REQUEST)
	return append(header, request...)
}
