package guest

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// procStat is what /proc says of a process. It is zero for one that has ended.
type procStat struct {
	procID
	parent  int
	stopped bool
}

func statOf(pid int) procStat {
	const state, parent, started = 0, 1, 19
	text, _ := readStart(fmt.Sprintf("/proc/%d/stat", pid), 4<<10) // One that can't be read has ended.
	// The fields follow the program's name, which may hold anything.
	fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(fields) <= started || fields[state] == "Z" {
		return procStat{}
	}
	stat := procStat{procID: procID{pid, fields[started]}, stopped: fields[state] == "T"}
	stat.parent, _ = strconv.Atoi(fields[parent]) // Zero is no process.
	return stat
}

// now returns how the process stands, and whether it still runs.
func (id procID) now() (stat procStat, alive bool) {
	stat = statOf(id.PID)
	return stat, id.PID != 0 && stat.procID == id
}

// ancestor is a process with its command line.
type ancestor struct {
	procID
	args []string
}

// lineage is a process, its parent, and so on.
type lineage []ancestor

func lineageOf(pid int) (all lineage) {
	const deepest, longest = 64, 1 << 20
	for stat := statOf(pid); stat.PID != 0 && len(all) < deepest; stat = statOf(stat.parent) {
		text, _ := readStart(fmt.Sprintf("/proc/%d/cmdline", stat.PID), longest) // It may have just ended.
		all = append(all, ancestor{stat.procID, strings.Split(strings.TrimSuffix(text, "\x00"), "\x00")})
	}
	return all
}

// withoutShells leaves out the shells through which an agent has run its hook.
func (l lineage) withoutShells() lineage {
	shells := []string{"sh", "ash", "bash", "dash", "fish", "zsh"}
	for len(l) > 0 && slices.Contains(shells, strings.TrimPrefix(filepath.Base(l[0].args[0]), "-")) {
		l = l[1:]
	}
	return l
}

func (l lineage) has(id procID) bool {
	return slices.ContainsFunc(l, func(a ancestor) bool { return a.procID == id })
}

// ofCommand reports whether the sandbox's own command is among them.
func (l lineage) ofCommand() bool {
	return slices.ContainsFunc(l, func(a ancestor) bool {
		return len(a.args) > 2 && a.args[1] == MainArgument && a.args[2] == SessionArgument
	})
}

// inSession reports whether they run in the session that attach joins, unlike what exec starts.
func (l lineage) inSession() bool {
	return l.ofCommand() || slices.ContainsFunc(l, func(a ancestor) bool {
		socket := slices.Index(a.args, "-L") + 1
		return filepath.Base(a.args[0]) == "tmux" && socket > 0 && socket < len(a.args) && a.args[socket] == "foundry"
	})
}

// arguments are those after the name of the program, or of the script that it interprets.
func (a ancestor) arguments() []string {
	if name := filepath.Base(a.args[0]); slices.Contains([]string{Node, "bun", "python3"}, name) {
		script := slices.IndexFunc(a.args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
		return a.args[script+2:]
	}
	return a.args[1:]
}
