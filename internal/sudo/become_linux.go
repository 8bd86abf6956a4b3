//go:build amd64 || arm64

package sudo

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The flags by which sudo starts itself. The tracer is a grandchild, so that the command finds no child of its own.
const (
	detachFlag = "--detach-tracer"
	traceFlag  = "--trace"
	// attached is the tracer's answer, unless that is an error.
	attached = "attached"
	self     = "/proc/self/exe"
)

// become makes the calling thread, and all that it starts, seem to be owner's. The goroutine stays on that thread.
func become(owner Owner) error {
	runtime.LockOSThread()
	if rootIsReadOnly() {
		return errReadOnly
	}
	// The kernel would answer with the id that the process has.
	if answer, _ := unix.SetfsuidRetUid(ownID); answer != ownID {
		if err := startTracer(); err != nil {
			return fmt.Errorf("can't trace the command, which is how it pretends to be root: %w", err)
		}
		if err := installFilter(); err != nil {
			return fmt.Errorf("filter the command's system calls: %w", err)
		}
	}
	return setIdentity(0, identityOf(owner))
}

func setIdentity(pid int, id identity) error {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, unix.RLIMIT_RSS, nil, &limit)
	if limit.Cur = id.limit(); err == nil {
		err = unix.Prlimit(pid, unix.RLIMIT_RSS, &limit, nil)
	}
	return os.NewSyscallError("set the limit on resident memory", err)
}

func startTracer() error {
	// Where Yama is on, it lets only ancestors trace a process. Elsewhere these fail, and aren't needed.
	_ = unix.Prctl(unix.PR_SET_PTRACER, unix.PR_SET_PTRACER_ANY, 0, 0, 0)
	defer func() { _ = unix.Prctl(unix.PR_SET_PTRACER, 0, 0, 0, 0) }()
	answers, answer, err := os.Pipe()
	if err != nil {
		return err
	}
	pid, err := syscall.ForkExec(self, []string{Name, detachFlag, strconv.Itoa(unix.Gettid())}, &syscall.ProcAttr{
		Dir: "/", Files: []uintptr{answer.Fd(), answer.Fd(), answer.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err = errors.Join(err, answer.Close()); err != nil {
		return err
	}
	said, err := io.ReadAll(answers)
	// This fails if the caller ignores SIGCHLD, and then there is nothing to collect.
	_, _, _ = waitFor(pid)
	if err == nil && string(said) != attached {
		err = errors.New(cmp.Or(string(said), "the tracer has ended"))
	}
	return errors.Join(err, answers.Close())
}

// detachTracer passes on no descriptor but the pipe for the answer. The tracer may last as long as a daemon.
func detachTracer(args []string) error {
	inherited, err := os.ReadDir("/proc/self/fd")
	for _, entry := range inherited {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	if err == nil {
		attributes := &syscall.ProcAttr{Env: []string{"GOMAXPROCS=1"}, Files: []uintptr{0, 1, 2}}
		_, err = syscall.ForkExec(self, append([]string{Name, traceFlag}, args...), attributes)
	}
	return err
}

func waitFor(wanted int) (status syscall.WaitStatus, pid int, err error) {
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		pid, err = syscall.Wait4(wanted, &status, unix.WALL, nil)
	}
	return status, pid, err
}

// installFilter stops the thread for the tracer at each of the calls that it changes. A program for another ABI, such
// as a 32-bit one, is told the truth.
func installFilter() error {
	// The offsets in the kernel's struct seccomp_data, of which a load takes the lower 32 bits.
	const number, arch, args = 0, 4, 16
	var filter []unix.SockFilter
	add := func(code uint16, k uint32, skipIfTrue, skipIfFalse uint8) {
		filter = append(filter, unix.SockFilter{Code: code, K: k, Jt: skipIfTrue, Jf: skipIfFalse})
	}
	const load, equals, result = unix.BPF_LD | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_RET
	add(load, arch, 0, 0)
	add(equals, nativeABI, 1, 0)
	add(result, unix.SECCOMP_RET_ALLOW, 0, 0)
	add(load, number, 0, 0)
	for call, h := range handlers() {
		if h.openFlags == 0 {
			add(equals, uint32(call), 0, 1)
		} else {
			add(equals, uint32(call), 0, 4)
			add(load, args+8*uint32(h.openFlags), 0, 0)
			add(unix.BPF_JMP|unix.BPF_JSET, unix.O_WRONLY|unix.O_RDWR, 1, 0)
			add(result, unix.SECCOMP_RET_ALLOW, 0, 0)
		}
		add(result, unix.SECCOMP_RET_TRACE, 0, 0)
	}
	// su and useradd fail if root may not write to the kernel's audit log, but not if the kernel has none.
	add(equals, unix.SYS_SOCKET, 0, 5)
	add(load, args, 0, 0)
	add(equals, unix.AF_NETLINK, 0, 3)
	add(load, args+16, 0, 0)
	add(equals, unix.NETLINK_AUDIT, 0, 1)
	add(result, unix.SECCOMP_RET_ERRNO|uint32(unix.EPROTONOSUPPORT), 0, 0)
	add(result, unix.SECCOMP_RET_ALLOW, 0, 0)

	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(program)))
	if errno != 0 {
		return errno
	}
	return nil
}
