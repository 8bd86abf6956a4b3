package guest

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"foundry/internal/proctree"
)

// The standard library's way to start a process won't do here. It can't set a child's limits or reset its ignored
// signals, and it uses vfork: an agent that stopped the child before its exec would freeze the whole guest.

const (
	lastSignal    = 64
	signalSetSize = 8
)

// signalAction is the kernel's struct sigaction. Its zero value is the default action.
type signalAction struct{ handler, flags, restorer, mask uintptr }

// step is a system call that the child makes. It goes on after the failure tolerated.
type step struct {
	trap      uintptr
	args      [4]uintptr
	tolerated syscall.Errno
}

// child is all that a new process does, worked out beforehand, since after a fork it can run no ordinary Go code.
type child struct {
	steps []step
	// errorTexts has what to print for each errno.
	errorTexts [unix.ELIBBAD + 1]string
	pins       runtime.Pinner
}

func (c *child) add(tolerated syscall.Errno, trap uintptr, args ...uintptr) {
	s := step{trap: trap, tolerated: tolerated}
	copy(s.args[:], args)
	c.steps = append(c.steps, s)
}

// pin returns an address that stays valid until c is unpinned.
func pin[T any](c *child, pointer *T) uintptr {
	c.pins.Pin(pointer)
	return uintptr(unsafe.Pointer(pointer))
}

// start runs the program in a session of its own, with default signals and no descriptor but streams.
func (p program) start(streams [3]*os.File) (pid int, err error) {
	c := &child{}
	defer c.pins.Unpin()
	if err := c.plan(p, streams); err != nil {
		return 0, fmt.Errorf("an argument or a variable holds a NUL: %w", err)
	}
	// No handler of the guest's may run in the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, before unix.Sigset_t
	for i := range all.Val {
		all.Val[i]--
	}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before); err != nil {
		return 0, err
	}
	pid, errno := c.fork()
	// The same call has just worked.
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	switch errno {
	case 0:
		return pid, nil
	case unix.EAGAIN:
		return 0, errors.New("the sandbox has reached its limit on processes")
	}
	return 0, fmt.Errorf("start a process: %w", errno)
}

func (c *child) plan(p program, streams [3]*os.File) error {
	names, namesErr := syscall.SlicePtrFromStrings([]string{p.dir, p.path, proctree.Shell})
	args, argsErr := syscall.SlicePtrFromStrings(p.args)
	shellArgs, _ := syscall.SlicePtrFromStrings(append([]string{"sh", p.path}, p.args[1:]...))
	env, envErr := syscall.SlicePtrFromStrings(p.env)
	if err := errors.Join(namesErr, argsErr, envErr); err != nil {
		return err
	}
	for errno := range c.errorTexts {
		c.errorTexts[errno] = fmt.Sprintf("foundry: %.200s: %v\n", p.args[0], syscall.Errno(errno))
	}
	for to, stream := range streams {
		c.add(0, unix.SYS_DUP3, stream.Fd(), uintptr(to))
	}
	locks, realTime := proctree.MarkLimits()
	limits := map[int]uint64{locks: p.mark.Locks, realTime: p.mark.RealTime, unix.RLIMIT_FSIZE: p.maxFileSize}
	for resource, limit := range limits {
		if limit != 0 {
			c.add(0, unix.SYS_PRLIMIT64, 0, uintptr(resource), pin(c, &unix.Rlimit{Cur: limit, Max: limit}))
		}
	}
	pin(c, &p.filter[0])
	filter := pin(c, &unix.SockFprog{Len: uint16(len(p.filter)), Filter: &p.filter[0]})
	c.add(0, unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1)
	c.add(0, unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, filterFlags(), filter)
	c.add(0, unix.SYS_SETSID)
	if p.terminal {
		c.add(0, unix.SYS_IOCTL, 0, unix.TIOCSCTTY)
	}
	c.add(0, unix.SYS_CHDIR, pin(c, names[0]))
	byDefault := pin(c, &signalAction{})
	for signal := uintptr(1); signal <= lastSignal; signal++ {
		c.add(unix.EINVAL, unix.SYS_RT_SIGACTION, signal, byDefault, 0, signalSetSize)
	}
	c.add(0, unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, pin(c, &unix.Sigset_t{}), 0, signalSetSize)
	c.add(unix.ENOEXEC, unix.SYS_EXECVE, pin(c, names[1]), pin(c, &args[0]), pin(c, &env[0]))
	if p.isText {
		c.add(0, unix.SYS_EXECVE, pin(c, names[2]), pin(c, &shellArgs[0]), pin(c, &env[0]))
	}
	return nil
}

// fork returns only in the parent. The child has one thread and no runtime, so it may call nothing that grows its stack
// or allocates. If a step fails, it complains and exits as a shell would.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) fork() (int, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		return int(pid), errno
	}
	for i := range c.steps {
		s := &c.steps[i]
		_, _, errno = syscall.RawSyscall6(s.trap, s.args[0], s.args[1], s.args[2], s.args[3], 0, 0)
		if errno != 0 && errno != s.tolerated {
			break
		}
	}
	text, code := c.errorTexts[min(errno, unix.ELIBBAD)], uintptr(126)
	if errno == unix.ENOENT {
		code = 127
	}
	address := uintptr(unsafe.Pointer(unsafe.StringData(text)))
	_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, 2, address, uintptr(len(text)), 0, 0, 0)
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, code, 0, 0, 0, 0, 0)
	}
}
