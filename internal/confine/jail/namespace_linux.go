package jail

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Foundry's user owns a confinement's namespaces, and so may act in them, as nsenter does. Only a process with one
// thread can enter them, which no Go program is. So a fork makes the system calls, and runs no other Go code.

// Namespace is a descriptor for one of a confinement's.
type Namespace int

// call is a system call. Whatever its arguments point to must be pinned.
type call struct {
	trap uintptr
	args [5]uintptr
}

const (
	// firstResult, as a call's first argument, stands for what the first call has returned.
	firstResult = ^uintptr(0)
	// entering is how many calls lead into a namespace.
	entering = 2
)

// do makes calls in the namespace until one fails, and returns the results of the others. A descriptor among them is
// the caller's. The error is errors.ErrUnsupported if the system has no such calls, or forbids them.
func (n Namespace) do(calls ...call) (results []int, err error) {
	defer func() {
		if errno, ok := errors.AsType[unix.Errno](err); ok &&
			slices.Contains([]unix.Errno{unix.EPERM, unix.EACCES, unix.EINVAL, unix.ENOTTY}, errno) {
			err = errors.Join(errors.ErrUnsupported, err)
		}
	}()
	owner, err := unix.IoctlRetInt(int(n), unix.NS_GET_USERNS)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, unix.Close(owner)) }()
	memory, err := unix.Mmap(-1, 0, int(unsafe.Sizeof(progress{})), unix.PROT_READ|unix.PROT_WRITE,
		unix.MAP_SHARED|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, unix.Munmap(memory)) }()
	shared := (*progress)(unsafe.Pointer(&memory[0]))
	err = inFork(slices.Concat([]call{
		{unix.SYS_SETNS, [5]uintptr{uintptr(owner), unix.CLONE_NEWUSER}}, {unix.SYS_SETNS, [5]uintptr{uintptr(n)}},
	}, calls), shared)
	return slices.Clone(shared.results[entering:max(entering, shared.done)]), err
}

// progress is the memory that a fork shares with foundry.
type progress struct {
	done    int
	results [8]int
}

func inFork(calls []call, shared *progress) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// Go's signal handlers must not run in the fork.
	var all, old unix.Sigset_t
	all.Val[0] = ^all.Val[0]
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &old); err != nil {
		return err
	}
	pid, errno := forkAndCall(calls, shared)
	unmasked := unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil)
	if errno != 0 {
		return errors.Join(errno, unmasked)
	}
	var status unix.WaitStatus
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		_, err = unix.Wait4(int(pid), &status, unix.WALL, nil)
	}
	if status.Signaled() {
		err = fmt.Errorf("foundry's fork was ended: %v", status.Signal())
	} else if status.ExitStatus() != 0 {
		err = unix.Errno(status.ExitStatus())
	}
	return errors.Join(err, unmasked)
}

// forkAndCall returns only in the parent. The fork has no runtime, so it may neither allocate nor grow its stack.
//
//go:nosplit
//go:norace
func forkAndCall(calls []call, shared *progress) (pid uintptr, errno unix.Errno) {
	if pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, unix.CLONE_FILES, 0, 0, 0, 0, 0); pid != 0 || errno != 0 {
		return pid, errno
	}
	for ; shared.done < len(calls); shared.done++ {
		trap, args, result := calls[shared.done].trap, &calls[shared.done].args, uintptr(0)
		if args[0] == firstResult {
			args[0] = uintptr(shared.results[entering])
		}
		if result, _, errno = syscall.RawSyscall6(trap, args[0], args[1], args[2], args[3], args[4], 0); errno != 0 {
			break
		}
		shared.results[shared.done] = int(result)
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0, 0, 0, 0)
	}
}
