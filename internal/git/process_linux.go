package git

import (
	"errors"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// start has a git with a session of its own inherit a mask against SIGINT. Until it has that session, it is still in
// foundry's process group, where a Ctrl-C would end it, even in the middle of work that has to be finished.
func start(cmd *exec.Cmd) error {
	if !cmd.SysProcAttr.Setsid {
		return cmd.Start()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var interrupt, before unix.Sigset_t
	interrupt.Val[0] = 1 << (unix.SIGINT - 1)
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &interrupt, &before); err != nil {
		return err
	}
	return errors.Join(cmd.Start(), unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil))
}

// endWithParent keeps a git of a killed foundry from writing on while the next command clears up.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }

// limitMemory caps the heap of a process. The packs that git maps don't count.
func limitMemory(pid int, most uint64) error {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, unix.RLIMIT_DATA, nil, &limit)
	if err == nil && limit.Cur > most {
		limit.Cur = most
		err = unix.Prlimit(pid, unix.RLIMIT_DATA, &limit, nil)
	}
	if errors.Is(err, unix.ESRCH) {
		return nil
	}
	return err
}
