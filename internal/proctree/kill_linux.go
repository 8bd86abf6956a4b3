package proctree

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// MarkLimits are the resources whose limits hold a mark's Locks and RealTime. gVisor lets nobody set the usual two.
// It doesn't enforce RLIMIT_RSS, and where neither of these two is limited, no process comes near a mark.
var MarkLimits = sync.OnceValues(func() (locks, realTime int) {
	if !canSet(unix.RLIMIT_RTTIME) && isUnlimited(unix.RLIMIT_RSS) && isUnlimited(unix.RLIMIT_DATA) {
		return unix.RLIMIT_RSS, unix.RLIMIT_DATA
	}
	return unix.RLIMIT_LOCKS, unix.RLIMIT_RTTIME
})

func canSet(resource int) bool {
	var limit unix.Rlimit
	return unix.Getrlimit(resource, &limit) == nil && unix.Setrlimit(resource, &limit) == nil
}

func isUnlimited(resource int) bool {
	var limit unix.Rlimit
	return unix.Getrlimit(resource, &limit) == nil && limit.Cur >= 1<<62
}

// NewMark returns a mark that no other command is likely to have, just below the limits of this process. It is zero
// if those leave no room, or if the kernel doesn't let them be set.
func NewMark() Mark {
	_, second := MarkLimits()
	own, err := MarkOf(os.Getpid())
	locks, realTime := min(own.Locks, 1<<62), min(own.RealTime, 1<<62)
	span := min(locks, realTime) / 2
	if err != nil || span < 1<<10 || !canSet(second) {
		return Mark{}
	}
	n := rand.Uint64N(span)
	return Mark{Locks: locks - 1 - n, RealTime: realTime - span + n}
}

// MarkOf returns the mark of a process.
func MarkOf(pid int) (Mark, error) {
	var locks, realTime unix.Rlimit
	first, second := MarkLimits()
	err := errors.Join(unix.Prlimit(pid, first, nil, &locks), unix.Prlimit(pid, second, nil, &realTime))
	return Mark{Locks: locks.Max, RealTime: realTime.Max}, err
}

// Kill ends the process root, its group, and each process that still has the mark's first limit.
func (m Mark) Kill(ctx context.Context, root int) error {
	SignalGroup(root, unix.SIGKILL)
	return killAll(ctx, func(found Mark) bool { return m.Locks != 0 && found.Locks == m.Locks })
}

// KillAtOrBelow ends every process of the marked command, whatever it has done to its limits. It is for a container
// alone, as on a host unrelated processes may have low limits.
func (m Mark) KillAtOrBelow(ctx context.Context) error {
	return killAll(ctx, func(found Mark) bool { return found.Locks <= m.Locks && found.RealTime <= m.RealTime })
}

// killAll looks until it is sure. A process that forks and exits without pause is always in the list, but may be gone
// before its mark is read, so a look that misses any process proves nothing. Process ids wrap, hence the second look.
func killAll(ctx context.Context, marked func(Mark) bool) error {
	killed := map[int]bool{}
	for cleanLooks := 0; cleanLooks < 2; {
		pids, err := List()
		if err = errors.Join(err, context.Cause(ctx)); err != nil {
			return err
		}
		cleanLooks++
		// The newest come first, as they are the likeliest to fork.
		for _, pid := range slices.Backward(pids) {
			found, err := MarkOf(pid)
			if errors.Is(err, unix.ESRCH) {
				cleanLooks = 0
			} else if err == nil && marked(found) {
				_ = unix.Kill(pid, unix.SIGKILL) // it may be gone
				if !killed[pid] {
					killed[pid], cleanLooks = true, 0
				}
			}
		}
		if cleanLooks == 1 {
			time.Sleep(time.Millisecond) // lets the killed ones go
		}
	}
	return nil
}

// List returns the ids of all other processes, in rising order.
func List() (pids []int, err error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	names, err := dir.Readdirnames(0)
	self := os.Getpid()
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil && pid != self {
			pids = append(pids, pid)
		}
	}
	return pids, errors.Join(err, dir.Close())
}
