package guest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"foundry/internal/proctree"
)

// runPause is PauseArgument or ResumeArgument, and prints that when it is done.
func runPause(role string) error {
	// Anywhere else this would signal all of a user's programs.
	if os.Getppid() != 0 {
		return errors.New("only a process that the back end has added to a container may pause it")
	}
	const first = 1
	others := func(pid int) bool { return pid != first }
	act := pauseAll
	if role == ResumeArgument {
		act = resumeAll
	}
	if err := act(others); err != nil {
		return err
	}
	_, err := fmt.Fprintln(os.Stdout, role)
	return err
}

// relative is a process's place in the tree.
type relative struct {
	parent int
	// still says that it is stopped, or has ended.
	still bool
}

type family map[int]relative

func readFamily(picks func(pid int) bool) (family, error) {
	pids, err := proctree.List()
	all := family{}
	for _, pid := range pids {
		// One that can't be read has just ended.
		text, _ := readStart(fmt.Sprintf("/proc/%d/stat", pid), 1<<10)
		if fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:]); len(fields) > 1 && picks(pid) {
			parent, _ := strconv.Atoi(fields[1])
			all[pid] = relative{parent, strings.ContainsAny(fields[0], "TtZX")}
		}
	}
	return all, err
}

// pauseAll stops each parent before its children: a shell that sees its job stop takes the terminal from it.
func pauseAll(picks func(pid int) bool) error {
	// A parent that waits in vfork stops only after its child.
	const orderly, longest = time.Second, 10 * time.Second
	for began := time.Now(); time.Since(began) < longest; time.Sleep(time.Millisecond) {
		all, err := readFamily(picks)
		maps.DeleteFunc(all, func(_ int, found relative) bool { return found.still })
		if err != nil || len(all) == 0 {
			return err
		}
		for pid, found := range all {
			if _, parentRuns := all[found.parent]; !parentRuns || time.Since(began) > orderly {
				_ = syscall.Kill(pid, syscall.SIGSTOP) // it may be gone
			}
		}
	}
	return errors.Join(fmt.Errorf("a process did not stop within %s", longest), resumeAll(picks))
}

// resumeAll goes the other way, so that no parent ever sees a stopped child.
func resumeAll(picks func(pid int) bool) error {
	all, err := readFamily(picks)
	depth := map[int]int{}
	for pid := range all {
		for above := pid; above != 0 && depth[pid] <= len(all); above = all[above].parent {
			depth[pid]++
		}
	}
	deepestFirst := func(a, b int) int { return cmp.Compare(depth[b], depth[a]) }
	for _, pid := range slices.SortedFunc(maps.Keys(all), deepestFirst) {
		_ = syscall.Kill(pid, syscall.SIGCONT) // it may be gone
	}
	return err
}
