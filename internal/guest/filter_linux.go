package guest

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// aimedCalls are the system calls by which a process of the same user could still end the guest: prlimit64, and those
// that send a signal whose sender the kernel forgets when its queue is full (tkill, tgkill, rt_sigqueueinfo and
// rt_tgsigqueueinfo). Each names its target in its first argument. A program may use any ABI that its CPU has.
func aimedCalls() map[uint32][]uint32 {
	const x32 = 1 << 30
	return map[uint32][]uint32{
		unix.AUDIT_ARCH_X86_64:  {302, 200, 234, 129, 297, x32 | 302, x32 | 200, x32 | 234, x32 | 524, x32 | 536},
		unix.AUDIT_ARCH_I386:    {340, 238, 270, 178, 335},
		unix.AUDIT_ARCH_AARCH64: {261, 130, 131, 138, 240},
		unix.AUDIT_ARCH_ARM:     {369, 238, 268, 178, 363},
	}
}

// guestFilter returns a seccomp filter for a command, which refuses it those calls against the guest's threads.
func guestFilter() ([]unix.SockFilter, error) {
	threads, err := os.ReadDir("/proc/self/task")
	if err != nil {
		return nil, err
	}
	// The offsets in the kernel's struct seccomp_data, of which a load takes the lower 32 bits.
	const number, arch, arg0, arg1, arg2, arg3 = 0, 4, 16, 24, 32, 40
	var filter []unix.SockFilter
	add := func(code uint16, k uint32, skipIfTrue, skipIfFalse int) {
		filter = append(filter, unix.SockFilter{Code: code, K: k, Jt: uint8(skipIfTrue), Jf: uint8(skipIfFalse)})
	}
	const load, equals, result = unix.BPF_LD | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_RET
	const refuse = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)

	// pidfd_send_signal names its target by a descriptor, so it may send SIGTERM only as kill does: with
	// no details and no flags. Its number is the same everywhere.
	add(load, number, 0, 0)
	add(unix.BPF_ALU|unix.BPF_AND, 1<<30-1, 0, 0)
	add(equals, unix.SYS_PIDFD_SEND_SIGNAL, 0, 11)
	add(load, arg1, 0, 0)
	add(equals, uint32(unix.SIGTERM), 0, 9)
	for _, word := range []uint32{arg2, arg2 + 4, arg3} {
		add(load, word, 0, 0)
		add(equals, 0, 1, 0)
		add(result, refuse, 0, 0)
	}
	// A jump spans at most 255 instructions. The guest has about ten threads.
	threads = threads[:min(len(threads), 100)]
	for abi, calls := range aimedCalls() {
		add(load, arch, 0, 0)
		add(equals, abi, 0, len(calls)+2*len(threads)+4)
		add(load, number, 0, 0)
		for i, call := range calls {
			add(equals, call, len(calls)-i, 0)
		}
		add(result, unix.SECCOMP_RET_ALLOW, 0, 0)
		add(load, arg0, 0, 0)
		for _, thread := range threads {
			id, err := strconv.Atoi(thread.Name())
			if err != nil {
				return nil, err
			}
			add(equals, uint32(id), 0, 1)
			add(result, refuse, 0, 0)
		}
		add(result, unix.SECCOMP_RET_ALLOW, 0, 0)
	}
	add(result, unix.SECCOMP_RET_ALLOW, 0, 0)
	return filter, nil
}

// filterFlags keeps an older kernel from slowing a filtered command down, against attacks on its own memory.
// gVisor refuses that flag. A kernel that knows it complains of the missing filter instead.
func filterFlags() uintptr {
	const flag = unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	if _, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flag, 0); errno == unix.EFAULT {
		return flag
	}
	return 0
}
