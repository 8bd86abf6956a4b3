package worktree

import "syscall"

// endWithParent keeps a git of a killed foundry from writing on while the next
// command clears up.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }
