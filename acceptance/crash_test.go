//go:build acceptance

package acceptance

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestKillAtEveryStep(t *testing.T) {
	t.Parallel()
	for _, c := range crashCases() {
		if *onCluster {
			// A step takes several pods there, so only these commands are run, and only with kills.
			if c.alsoCtrlC = false; !slices.Contains([]string{"new", "stop", "destroy"}, c.command) {
				continue
			}
		}
		if c.command != "merge" { // its steps have tests of their own
			t.Run(c.command, func(t *testing.T) { killAtEveryStep(newWorld(t), c) })
		}
	}
}

func killAtEveryStep(w *world, c crashCase) {
	w.use(variant{tags: "faults"})
	fixture := newCrashFixture(w, c.duringRebase)
	fixture.awaitEngine = w.engine().trackRequests()
	var steps []string
	fixture.crashAndCheck(c, "no signal", func(args []string) result {
		trace := w.with("CRASHPOINT", "trace").try(args...)
		for _, match := range regexp.MustCompile(`(?m)^crashpoint (\S+)$`).FindAllStringSubmatch(trace.stderr, -1) {
			steps = append(steps, match[1])
		}
		return trace
	})
	if c.command == "rebuild" { // it has those of stop and new too, and unit tests fail each on the fake back end
		steps = slices.Compact(slices.DeleteFunc(steps, func(step string) bool {
			return !slices.Contains([]string{"rebuild.aside", "setup.stage", "rebuild.committed"}, step)
		}))
	}
	if len(steps) < 2 {
		w.t.Fatalf("found only the steps %q", steps)
	}
	for _, step := range steps {
		fixture.crashAndCheck(c, "a kill at "+step, func(args []string) result {
			r := w.with("CRASHPOINT", "kill:"+step).try(args...)
			if r.code != killed {
				w.t.Fatalf("not killed at %s: %s", step, r)
			}
			return r
		})
		if c.alsoCtrlC {
			fixture.crashAndCheck(c, "Ctrl-C at "+step, func(args []string) result {
				return w.with("CRASHPOINT", "interrupt:"+step).try(args...)
			})
		}
	}
	w.t.Logf("%s survived at each of its %d steps", c.command, len(steps))
}

// holdAt starts a command of the faults build, and returns once it waits at a step.
func (w *world) holdAt(step string, args ...string) (proceed func() result) {
	w.t.Helper()
	cmd := w.with("CRASHPOINT", "hold:"+step).command(w.bin, args...)
	stdin, err := cmd.StdinPipe()
	check(w.t, err)
	p := w.start(cmd)
	w.eventually(step, func() bool { return strings.Contains(p.stderr.String(), "crashpoint "+step) })
	return func() result {
		check(w.t, stdin.Close())
		return p.wait()
	}
}

// gateways lists the process ids of this world's gateways.
func (w *world) gateways() []int { return w.running("gateway") }

// running lists the ids of this world's processes that run a subcommand.
func (w *world) running(subcommand string) (pids []int) {
	for _, process := range w.processes() {
		if fields := strings.Fields(process); len(fields) > 2 && fields[2] == subcommand {
			pid, err := strconv.Atoi(strings.TrimPrefix(fields[0], "/proc/"))
			check(w.t, err)
			pids = append(pids, pid)
		}
	}
	return pids
}

func (w *world) killGateways() {
	for _, pid := range w.gateways() {
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil && exists(fmt.Sprint("/proc/", pid)) {
			w.t.Fatal(err)
		}
		w.eventually("the gateway to end", func() bool { return !slices.Contains(w.gateways(), pid) })
	}
}

func TestAReleaseBuildHasNoFaultSwitch(t *testing.T) {
	w := newWorld(t)
	hasSwitch := func() bool {
		binary, err := os.ReadFile(w.bin)
		check(t, err)
		return bytes.Contains(binary, []byte("CRASHPOINT"))
	}
	if hasSwitch() {
		t.Error("the release build reads CRASHPOINT")
	}
	if w.use(variant{tags: "faults"}); !hasSwitch() {
		t.Error("the faults build doesn't read CRASHPOINT")
	}
}
