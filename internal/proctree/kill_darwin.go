package proctree

import (
	"context"

	"golang.org/x/sys/unix"
)

// NewMark returns the zero mark, as macOS shows no other process's limits.
func NewMark() Mark { return Mark{} }

// Kill ends the process root, its group, and the processes that still descend from it.
func (m Mark) Kill(ctx context.Context, root int) error {
	// A stopped process starts no more children. Signals fail only for one that is gone.
	_ = unix.Kill(root, unix.SIGSTOP)
	defer SignalGroup(root, unix.SIGKILL)
	all, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, process := range all {
		if err == nil && int(process.Eproc.Ppid) == root {
			err = m.Kill(ctx, int(process.Proc.P_pid))
		}
	}
	return err
}
