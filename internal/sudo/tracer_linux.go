//go:build amd64 || arm64

package sudo

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// tracer follows a command and all that descends from it, daemons too. It uses ptrace and not seccomp's
// notifications, under which a signal makes calls such as stat fail with EINTR.
type tracer struct {
	// self is the sandbox's user, whom every process and nearly every file really belongs to.
	self     Owner
	owners   Owners
	note     packageNote
	handlers map[uint64]handler
	// pending are the calls that are under way, by thread.
	pending map[int]*call
}

// runTracer answers on stdout, and returns once the last of the command's processes has ended.
func runTracer(thread string) (err error) {
	runtime.LockOSThread()
	// When the sandbox stops, a daemon needs its tracer until it has ended.
	signal.Ignore(unix.SIGTERM, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT)
	t := &tracer{
		self: Owner{uint32(os.Getuid()), uint32(os.Getgid())}, owners: SandboxOwners,
		note: packageNote{file: path.Join(home, NoteFile)}, handlers: handlers(), pending: map[int]*call{},
	}
	// A list that can't be read now is reported when it changes.
	t.note.chosen, _ = chosenPackages("")
	tid, err := strconv.Atoi(thread)
	if err != nil {
		return err
	}
	const options = unix.PTRACE_O_TRACESECCOMP | unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_TRACEEXIT |
		unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_EXITKILL
	if err := ptrace(unix.PTRACE_SEIZE, tid, options); err != nil {
		return os.NewSyscallError("ptrace", err)
	}
	null, err := unix.Open(os.DevNull, unix.O_RDWR, 0)
	if err == nil {
		_, err = fmt.Print(attached)
	}
	for fd := range 3 {
		err = errors.Join(err, unix.Dup3(null, fd, 0))
	}
	for err == nil {
		var status syscall.WaitStatus
		if status, tid, err = waitFor(-1); err == nil && status.Stopped() {
			request, signal := t.handleStop(tid, status)
			_ = ptrace(request, tid, uintptr(signal)) // fails for a thread that was killed meanwhile
		} else {
			delete(t.pending, tid)
		}
	}
	if errors.Is(err, unix.ECHILD) {
		return nil
	}
	return err
}

func ptrace(request, tid int, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// handleStop returns how the thread goes on, and with which signal.
func (t *tracer) handleStop(tid int, status syscall.WaitStatus) (request int, _ syscall.Signal) {
	const callEnded = unix.SIGTRAP | 0x80
	switch event, signal := status>>16, status.StopSignal(); {
	case event == unix.PTRACE_EVENT_SECCOMP:
		if t.beginCall(tid) {
			return unix.PTRACE_SYSCALL, 0
		}
	case signal == callEnded:
		t.endCall(tid)
	case event == unix.PTRACE_EVENT_STOP && signal != unix.SIGTRAP:
		return unix.PTRACE_LISTEN, 0 // it stays stopped, as after Ctrl-Z
	case event == unix.PTRACE_EVENT_EXIT && t.note.stale:
		// The note is written before anybody learns that the package tool has ended.
		if err := t.note.update(); err != nil {
			warn(tid, "the packages are not noted, and won't come back in a new container", err)
		}
	case event == 0:
		return unix.PTRACE_CONT, signal
	}
	return unix.PTRACE_CONT, 0
}

// beginCall reports whether the call's end is of interest too.
func (t *tracer) beginCall(tid int) bool {
	var regs unix.PtraceRegs
	if unix.PtraceGetRegs(tid, &regs) != nil {
		return false
	}
	number, args := callIn(&regs)
	c := &call{tracer: t, tid: tid, args: args}
	// The command may have a filter of its own, which asks for a tracer.
	if h, handled := t.handlers[number]; handled {
		c.end = h.begin(c)
	}
	if c.end != nil {
		t.pending[tid] = c
	}
	return c.end != nil
}

func (t *tracer) endCall(tid int) {
	c := t.pending[tid]
	delete(t.pending, tid)
	var regs unix.PtraceRegs
	if c == nil || unix.PtraceGetRegs(tid, &regs) != nil {
		return
	}
	result := resultIn(&regs)
	c.result = int64(*result)
	if c.end(); c.result != int64(*result) {
		*result = uint64(c.result)
		_ = unix.PtraceSetRegs(tid, &regs) // fails for a thread that was killed meanwhile
	}
}

// warn writes to a thread's stderr, since the tracer has none. If that fails too, there is nobody to tell.
func warn(tid int, what string, cause error) {
	const flags = os.O_WRONLY | os.O_APPEND | unix.O_NONBLOCK | unix.O_NOCTTY
	if stderr, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/2", tid), flags, 0); err == nil {
		fmt.Fprintf(stderr, "sudo: %s: %v\n", what, cause)
		_ = stderr.Close()
	}
}
