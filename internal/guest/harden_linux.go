//go:build amd64 || arm64

package guest

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// harden keeps the agent from tracing the guest, from opening its descriptors and from ending it by a signal. The
// kernel spares a container's first process only the signals that it has no handler for, and Go handles nearly all.
func harden() (err error) {
	// Go has raised the limit on open files, which some programs can't bear. Any call of Exec puts the old one back.
	_ = syscall.Exec("", nil, nil)
	const ignore = 1
	for signal := syscall.Signal(1); signal <= lastSignal; signal++ {
		switch signal {
		case unix.SIGKILL, unix.SIGSTOP, unix.SIGCHLD, unix.SIGURG:
		case unix.SIGTERM:
			err = errors.Join(err, filterTerm())
		default:
			// A true fault still ends the process.
			err = errors.Join(err, swapAction(signal, &signalAction{handler: ignore}, nil))
		}
	}
	return errors.Join(err, unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// goHandler is the runtime's signal handler, which the filter jumps to.
var goHandler uintptr //nolint:unused // The assembly reads it.

// filterAddress is that of a signal handler, in assembly, which passes on only what kill(2) sent from outside the
// container. Go tells no program who sent a signal.
func filterAddress() uintptr

// filterTerm lets the engine's SIGTERM through, and not the agent's.
func filterTerm() error {
	var action signalAction
	if err := swapAction(unix.SIGTERM, nil, &action); err != nil {
		return err
	}
	goHandler, action.handler = action.handler, filterAddress()
	return swapAction(unix.SIGTERM, &action, nil)
}

func swapAction(signal syscall.Signal, next, old *signalAction) error {
	_, _, errno := syscall.RawSyscall6(unix.SYS_RT_SIGACTION,
		uintptr(signal), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(old)), signalSetSize, 0, 0)
	if errno != 0 {
		return fmt.Errorf("set the action for signal %d: %w", signal, errno)
	}
	return nil
}

// reserveThreads leaves the runtime count idle threads, which it keeps for good. It would die if it needed a new one
// while the sandbox is at its limit on processes. Nothing here blocks a thread for long, so a few are enough.
func reserveThreads(count int) {
	var started, done sync.WaitGroup
	started.Add(count)
	for range count {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			started.Done()
			started.Wait()
		})
	}
	done.Wait()
}

// preferChildrenForMemoryKills returns a function under which children are born as likelier victims than the guest.
// The kernel kills the largest process, and when files in /tmp fill the memory, that could be the guest. It must be
// called before harden, which closes the file to the guest itself. All of it is only a hint, and may fail.
func preferChildrenForMemoryKills() func(fork func()) {
	const file, raise, highest = "/proc/self/oom_score_adj", 200, 1000
	var own int
	score, _ := os.OpenFile(file, os.O_RDWR, 0)
	_, _ = fmt.Fscan(score, &own)
	return func(fork func()) {
		_, _ = fmt.Fprint(score, min(own+raise, highest))
		fork()
		_, _ = fmt.Fprint(score, own)
	}
}
