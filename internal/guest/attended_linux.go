package guest

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"foundry/internal/proctree"
)

// attended needs to see a process that has the connection. It sees none of another container, or that isn't dumpable.
func (s *server) attended(port uint16) (seen bool, err error) {
	var marks []proctree.Mark
	s.mu.Lock()
	for _, p := range s.processes {
		if p.unattended != nil {
			marks = append(marks, *p.unattended)
		}
	}
	s.mu.Unlock()
	if slices.Contains(marks, proctree.Mark{}) {
		return false, nil // This kernel can't mark a command's processes.
	}
	sockets := socketsAt(port)
	pids, err := proctree.List()
	for _, pid := range pids {
		if holdsAny(pid, sockets) {
			mark, gone := proctree.MarkOf(pid)
			if gone != nil || slices.Contains(marks, mark) {
				return false, nil //nolint:nilerr // A process that has ended tells nothing.
			}
			seen = true
		}
	}
	return seen, err
}

// socketsAt names the TCP sockets with a local port, as a link in /proc/PID/fd does.
func socketsAt(port uint16) (names []string) {
	const address, inode = 1, 9
	for _, name := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, _ := os.ReadFile(name) // There may be no IPv6.
		for line := range strings.Lines(string(table)) {
			fields := strings.Fields(line)
			if len(fields) > inode && strings.HasSuffix(fields[address], fmt.Sprintf(":%04X", port)) {
				names = append(names, "socket:["+fields[inode]+"]")
			}
		}
	}
	return names
}

func holdsAny(pid int, sockets []string) bool {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	// The process may be gone, or closed to the guest.
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		target, err := os.Readlink(dir + entry.Name())
		return err == nil && slices.Contains(sockets, target)
	})
}
