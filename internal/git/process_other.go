//go:build !linux

package git

import (
	"os/exec"
	"syscall"
)

func start(cmd *exec.Cmd) error { return cmd.Start() }

// endWithParent has no means outside Linux: there git runs on to its end.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

// limitMemory has none either, which leaves git's own limit on each allocation.
func limitMemory(int, uint64) error { return nil }
