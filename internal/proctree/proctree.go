// Package proctree ends a command and all that descends from it, with sh alone,
// so that it works in any image and on the host. It is not an API.
//
// A session, a parent and the environment are all shed by an ordinary daemon.
// A resource limit is not, so the mark of a tree is its limit on file locks,
// which Linux shows in /proc and hasn't enforced since 2.4.
package proctree

import (
	"math/rand/v2"
	"strconv"
)

// Mark tells one command's processes from all others.
type Mark string

// NewMark returns a mark that no other command is likely to have.
func NewMark() Mark { return Mark(strconv.Itoa(1<<30 + rand.IntN(1<<30))) }

// Apply is a line of shell that marks the shell and all that it starts. Shells differ in the limit's letter.
func (m Mark) Apply() string {
	return "{ ulimit -x " + string(m) + " || ulimit -w " + string(m) + " || :; } 2>/dev/null\n"
}

// KillScript takes a mark and the first process. It looks again until it finds
// nobody, since a process may fork while it looks.
// Without /proc, as on macOS, it follows parents.
const KillScript = `below() { kill -STOP "$1"; for child in $(pgrep -P "$1"); do below "$child"; done; kill -KILL "$1"; }
[ -d /proc/self ] || below "$2"
kill -KILL -"$2" || kill -KILL "$2"
killed=' ' found=1
while [ -n "$found" ]; do
	found=
	for dir in /proc/[0-9]*; do
		pid=${dir#/proc/}
		case $killed in *" $pid "*) continue ;; esac
		while read -r _ kind what _ hard _; do
			if [ "$kind $what $hard" = "file locks $1" ]; then kill -KILL "$pid"; killed="$killed$pid " found=1; fi
		done <"$dir/limits"
	done
done
exit 0`
