package jail

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// A command's loopback is its own, so a connection that was meant for the host's fails without reaching the gateway.
// A raw socket gets a copy of the kernel's answer to each connection, and neither holds it up nor changes it.

const (
	// maxUnserved bounds the ports that are kept, as a command may try them all.
	maxUnserved = 1024

	// The places in a TCP header, and its flags.
	sequenceAt, flagsAt = 4, 13
	syn, rst, ack       = 0x02, 0x04, 0x10
)

// PortWatch notes the ports of a confinement's localhost that its command tries. The zero value watches nothing.
type PortWatch struct {
	sockets []*os.File
	reading sync.WaitGroup

	mutex    sync.Mutex
	served   map[uint16]bool
	unserved []uint16
	err      error
}

// Start begins to watch. Stop must follow, even if it fails.
func (w *PortWatch) Start(network Namespace) error {
	const kind = unix.SOCK_RAW | unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC
	sockets, err := network.do(call{unix.SYS_SOCKET, [5]uintptr{unix.AF_INET, kind, unix.IPPROTO_TCP}},
		call{unix.SYS_SOCKET, [5]uintptr{unix.AF_INET6, kind, unix.IPPROTO_TCP}})
	if errors.Is(err, unix.EAFNOSUPPORT) {
		err = nil
	}
	w.served = map[uint16]bool{}
	for i, socket := range sockets {
		err = errors.Join(err, passOnlyAnswers(socket, i == 0))
		file := os.NewFile(uintptr(socket), "raw socket")
		w.sockets = append(w.sockets, file)
		w.reading.Go(func() { w.read(file) })
	}
	return err
}

// Stop returns the ports where the command never found a server, in the order in which it tried them.
func (w *PortWatch) Stop() (unserved []uint16, err error) {
	for _, socket := range w.sockets {
		err = errors.Join(err, socket.SetReadDeadline(time.Now()))
	}
	w.reading.Wait()
	for _, socket := range w.sockets {
		err = errors.Join(err, socket.Close())
	}
	return slices.DeleteFunc(w.unserved, func(port uint16) bool { return w.served[port] }), errors.Join(err, w.err)
}

// passOnlyAnswers keeps the segments that accept or reset a connection. Only those of IPv4 come with their IP header.
func passOnlyAnswers(socket int, hasHeader bool) error {
	var skip bpf.Instruction = bpf.LoadConstant{Dst: bpf.RegX}
	if hasHeader {
		skip = bpf.LoadMemShift{}
	}
	raw, err := bpf.Assemble(slices.Concat(
		block{skip, bpf.LoadIndirect{Off: flagsAt, Size: 1}, bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: syn | rst | ack}},
		anyOf(bpf.RetConstant{Val: ^uint32(0)}, syn|ack, rst|ack), block{bpf.RetConstant{}}))
	if err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	return unix.SetsockoptSockFprog(socket, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &program)
}

// read goes on until the socket's deadline, and then takes what is left.
func (w *PortWatch) read(socket *os.File) {
	raw, err := socket.SyscallConn()
	if err == nil {
		err = raw.Read(func(descriptor uintptr) bool { w.takeAll(descriptor); return false })
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = raw.Control(w.takeAll)
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.err = errors.Join(w.err, err)
}

func (w *PortWatch) takeAll(socket uintptr) {
	for packet := make([]byte, 128); ; {
		size, from, err := unix.Recvfrom(int(socket), packet, 0)
		if err != nil {
			return // Nothing is waiting.
		}
		switch from := from.(type) {
		case *unix.SockaddrInet4:
			w.note(netip.AddrFrom4(from.Addr), packet[min(size, 4*int(packet[0]&0xf)):size])
		case *unix.SockaddrInet6:
			w.note(netip.AddrFrom16(from.Addr), packet[:size])
		}
	}
}

func (w *PortWatch) note(from netip.Addr, segment []byte) {
	// The loopback's other addresses are the gateway's.
	if len(segment) <= flagsAt || !slices.Contains(localhost, from) {
		return
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	switch port := binary.BigEndian.Uint16(segment); {
	case segment[flagsAt]&syn != 0:
		w.served[port] = true
	// Only the reset that refuses a connection has no sequence number.
	case segment[flagsAt]&rst != 0 && binary.BigEndian.Uint32(segment[sequenceAt:]) == 0:
		if len(w.unserved) < maxUnserved && !slices.Contains(w.unserved, port) {
			w.unserved = append(w.unserved, port)
		}
	}
}
