package proctree

import (
	"embed"
	"fmt"
)

// Source holds this package's files, from which the guest can be compiled.
//
//go:embed proctree.go mark.go kill_linux.go
var Source embed.FS

// Mark tells one command's processes from all others. An ordinary daemon sheds its session, its parent and its
// environment, and a hostile one can kill a supervisor. A hard resource limit is inherited and can only be lowered,
// so a mark is a pair of hard limits that have no effect: RLIMIT_LOCKS, which Linux doesn't enforce, and
// RLIMIT_RTTIME, which binds only real-time tasks. Of any two marks, each is the higher in one limit. So a process
// that lowers its limits is still at or below its own mark, and can't take on another.
type Mark struct {
	Locks    uint64 `json:"locks"`
	RealTime uint64 `json:"real_time"`
}

// ShellLine gives a shell, and all that it starts, the first of the mark's limits. Shells differ in its letter.
func (m Mark) ShellLine() string {
	if m.Locks == 0 {
		return ""
	}
	return fmt.Sprintf("{ ulimit -x %d || ulimit -w %[1]d || :; } 2>/dev/null\n", m.Locks)
}
