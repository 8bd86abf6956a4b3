package jail

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// The offsets in struct seccomp_data. An argument's is that of its low half,
// which is all that the kernel reads of these.
const (
	numberOffset = 0
	archOffset   = 4
	firstOffset  = 16
	secondOffset = 24

	x32Bit         = 0x40000000
	socketTypeMask = 0xf
)

// Filter returns a seccomp program that closes what namespaces leave open: vsock sockets, typing into
// the terminal, the kernel's keyrings, and with NoSockets unix sockets. OwnSockets needs CloseHostSockets too.
func Filter(sockets Sockets) ([]byte, error) {
	arch, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return nil, fmt.Errorf("foundry has no system call filter for %s", runtime.GOARCH)
	}
	allow := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	refuse := bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	missing := bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
	kill := bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS}
	unixSocket := refuse
	if sockets == OwnSockets || sockets == AllSockets {
		unixSocket = allow
	}
	program := slices.Concat(
		// Another architecture's calls have other numbers.
		block{load(archOffset), bpf.JumpIf{Cond: bpf.JumpEqual, Val: arch, SkipTrue: 1}, kill},
		block{load(numberOffset), bpf.JumpIf{Cond: bpf.JumpLessThan, Val: x32Bit, SkipTrue: 1}, missing},
		// io_uring makes sockets without a system call.
		anyOf(missing, unix.SYS_IO_URING_SETUP, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY),
		when(unix.SYS_SOCKET, block{load(firstOffset)}, anyOf(unixSocket, unix.AF_UNIX),
			anyOf(allow, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK), block{refuse}),
		// One of a pair of datagram sockets could still send to any path.
		when(unix.SYS_SOCKETPAIR, block{load(secondOffset), bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: socketTypeMask}},
			anyOf(allow, unix.SOCK_STREAM, unix.SOCK_SEQPACKET),
			block{load(firstOffset)}, anyOf(unixSocket, unix.AF_UNIX), block{refuse}),
		when(unix.SYS_IOCTL, block{load(secondOffset)}, anyOf(refuse, unix.TIOCSTI, unix.TIOCLINUX), block{allow}),
		block{allow},
	)
	raw, err := bpf.Assemble(program)
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, raw)
}

type block = []bpf.Instruction

func load(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }

// when runs body, which must return, if the loaded word is value.
func when(value uint32, body ...block) block {
	joined := slices.Concat(body...)
	return append(block{bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipFalse: uint8(len(joined))}}, joined...)
}

func anyOf(action bpf.RetConstant, values ...uint32) (program block) {
	for _, value := range values {
		program = append(program, when(value, block{action})...)
	}
	return program
}
