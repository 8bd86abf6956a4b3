//go:build acceptance

package acceptance

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

// Everything here that signals "all processes" does so inside a sandbox that the test has made.

// mainProcess tells one run of a sandbox's first process from another, by the moment of its start.
func (w *world) mainProcess(box sandbox) string {
	return w.sh(box.Name, "cut -d' ' -f22 /proc/1/stat")
}

// wantTimedOut runs a script that prints "armed" and names its processes "hostile", and checks that its time-out ends
// all of them, and nothing else.
func (w *world) wantTimedOut(box sandbox, what, script string) {
	w.t.Helper()
	before := w.mainProcess(box)
	r := w.try("exec", box.Name, "--timeout", "3s", "--", "bash", "-c", script, "hostile")
	w.equal("the end of an agent that "+what, fmt.Sprint(r.code, " ", r.stdout), "124 armed\n")
	w.eventually("the end of its processes", func() bool {
		return !strings.Contains(w.engine().processes(box.Container), "hostile")
	})
	w.equal("the main process after one that "+what, w.mainProcess(box), before)
}

func TestAnAgentCanNeitherOutliveItsTimeoutNorEndTheGuest(t *testing.T) {
	withBothRoots(t, testAnAgentCanNeitherOutliveItsTimeoutNorEndTheGuest)
}

func testAnAgentCanNeitherOutliveItsTimeoutNorEndTheGuest(w *world) {
	w.configure("resources: {pids: 64}")
	box := w.create(w.repo("app"))

	w.wantTimedOut(box, "signals the guest", `python3 -c '
import ctypes, os
libc = ctypes.CDLL(None)
for signal in range(1, 65):
    for thread in os.listdir("/proc/1/task"):
        os.kill(int(thread), signal)
        libc.sigqueue(int(thread), signal, 0)
assert libc.ptrace(16, 1, 0, 0) == -1' && kill -KILL -1 && echo armed
		exec -a hostile sleep 600`)

	w.wantTimedOut(box, "lowers the guest's limits, and signals it in disguise", `python3 -c '
import ctypes, os, resource, signal
libc = ctypes.CDLL(None)
def refused(call, *args):
    try:
        call(*args)
    except PermissionError:
        return True
resource.prlimit(os.getpid(), resource.RLIMIT_CORE, (0, 0))
assert libc.sigqueue(os.getpid(), 0, 0) == 0
for thread in map(int, os.listdir("/proc/1/task")):
    assert refused(resource.prlimit, thread, resource.RLIMIT_NOFILE, (0, 0))
    assert libc.sigqueue(thread, 0, 0) == libc.tgkill(1, thread, 0) == -1
details = (ctypes.c_int * 32)(signal.SIGTERM, 0, -1)
assert libc.syscall(424, os.pidfd_open(1), signal.SIGTERM, details, 0) == -1
signal.pidfd_send_signal(os.pidfd_open(1), signal.SIGTERM)' && echo armed
		exec -a hostile sleep 600`)

	w.wantTimedOut(box, "sheds all that it can", `
		(ulimit -x 0 -R 0 && exec env -i setsid bash -c 'exec -a hostile sleep 600' &)
		(ulimit -x 5 && exec setsid python3 -c '
import os
while os.fork() == 0:
    os.setsid()' hostile &)
		ulimit -x unlimited 2>/dev/null || echo armed; exec -a hostile sleep 600`)

	w.wantTimedOut(box, "fills the limit on processes", `exec python3 -c '
import os, time
armed = False
while True:
    try:
        if os.fork() == 0:
            os.setsid()
            time.sleep(600)
    except BlockingIOError:
        if not armed:
            print("armed", flush=True)
        armed = True' hostile`)

	w.wantTimedOut(box, "calls the guest and poses as it", `python3 -c '
import socket
with socket.socket(socket.AF_UNIX) as call:
    call.connect("\0foundry-guest")
    assert call.recv(1) == b""
try:
    socket.socket(socket.AF_UNIX).bind("\0foundry-guest")
except OSError:
    print("armed")'; exec -a hostile sleep 600`)
}

func TestAnAgentThatStopsEveryProcessHoldsUpNoTimeout(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"))
	before := w.mainProcess(box)
	input, end := io.Pipe()
	cmd := w.command(w.bin, "exec", box.Name, "--", "bash", "-c", `echo armed; until read -t 0; do kill -STOP -1; done`)
	cmd.Stdin = input
	stopper := w.start(cmd)
	w.eventually("the agent", func() bool { return stopper.stdout.String() == "armed\n" })

	// It is stopped at once, most often before its program has even started.
	r := w.try("exec", box.Name, "--timeout", "1s", "--", "sleep", "600")

	w.equal("the exit code", fmt.Sprint(r.code), "124")
	check(t, end.Close())
	w.equal("the agent's own end", fmt.Sprint(stopper.wait().code), "0")
	w.equal("the main process", w.mainProcess(box), before)
}

func TestFilesThatFillTheMemoryDoNotEndTheGuest(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"), "--memory", "64m")
	before := w.mainProcess(box)
	// The file goes with its writer, which is smaller than the guest.
	got := w.execJSON(box.Name, "exec >/tmp/big; rm /tmp/big; exec cat /dev/zero")
	w.equal("a memory kill", fmt.Sprint(got.ExitCode, got.OutOfMemory), "137 true")
	w.equal("the main process", w.mainProcess(box), before)
}

func TestACommandOutlivesItsGatewayAndHearsOfAStop(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"))
	w.contains("what a command inherits", w.sh(box.Name, "exec cat /proc/self/status"),
		"SigBlk:\t0000000000000000", "SigIgn:\t0000000000000000")
	input, typed := io.Pipe()
	const script = `trap 'echo stopping; exit 9' TERM; trap '' HUP; while read -r line; do echo "$line"; done`
	cmd := w.command(w.bin, "exec", box.Name, "--", "sh", "-c", script)
	cmd.Stdin = input
	p, said := w.start(cmd), ""
	echo := func(line string) {
		_, err := io.WriteString(typed, line)
		check(t, err)
		said += line
		w.eventually(line, func() bool { return p.stdout.String() == said })
	}
	echo("before\n")
	w.killGateways()
	echo("after\n")

	w.foundry("stop", box.Name)

	check(t, typed.Close())
	r := p.wait()
	w.equal("its end", fmt.Sprint(r.code, " ", r.stdout), "9 "+said+"stopping\n")
}
