package job

import (
	"errors"
	"runtime"

	"golang.org/x/sys/unix"
)

// The end of the supervisor is the end of every process in its namespace.
const leavesSurvivors = false

// forbidTracing keeps the command from tracing the supervisor, and from opening its descriptors.
func forbidTracing() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

// withoutTTOU lets a background process change the terminal without being stopped.
func withoutTTOU(change func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var blocked, old unix.Sigset_t
	blocked.Val[0] = 1 << (unix.SIGTTOU - 1)
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, &old); err != nil {
		return err
	}
	return errors.Join(change(), unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil))
}
