package git

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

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
