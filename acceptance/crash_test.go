//go:build acceptance

package acceptance

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A crashCase is a lifecycle command, and how to get from a running sandbox to where it applies.
type crashCase struct {
	name    string
	args    []string
	prepare func(w *world)
}

const (
	randomFoundryKills = 4
	randomGatewayKills = 1
)

func TestKillAtEveryStep(t *testing.T) {
	t.Parallel()
	for _, c := range []crashCase{
		{"new", []string{"new", "app", "--name", "box"}, func(w *world) { w.foundry("destroy", "--purge", "box") }},
		{"start", []string{"start", "box"}, func(w *world) { w.foundry("stop", "box") }},
		{"stop", []string{"stop", "box"}, func(*world) {}},
		{"destroy", []string{"destroy", "box"}, func(*world) {}},
		{"restore", []string{"restore", "box"}, func(w *world) { w.foundry("destroy", "box") }},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(newWorld(t)) })
	}
}

func (c crashCase) run(w *world) {
	w.use(variant{tags: "faults"})
	work, look := w.workedIn(w.repo("app")), fingerprint
	if c.name == "new" {
		work, look = "hello\napp", "git status --porcelain; cat README.md src/app.txt"
	}
	survive := func(when string, crash func()) {
		c.prepare(w)
		crash()
		if len(w.list()) == 0 && c.name == "new" {
			w.wantOnly(0, when)
			w.foundry(c.args...)
		} else if len(w.list()) == 0 {
			w.foundry("restore", "box")
		}
		// A request of the killed command may still be on its way through Docker.
		var r result
		if !poll(patience, func() bool { r = w.try("exec", "box", "--", "sh", "-ec", look); return r.code == 0 }) {
			w.t.Fatalf("after a kill %s: %s", when, r)
		}
		w.equal("the work after a kill "+when, strings.TrimSpace(r.stdout), work)
		w.wantOnly(1, when)
	}

	var steps []string
	var took time.Duration
	survive("that never came", func() {
		began := time.Now()
		trace := w.with("CRASHPOINT", "trace").try(c.args...)
		took = time.Since(began)
		for _, match := range regexp.MustCompile(`(?m)^crashpoint (\S+)$`).FindAllStringSubmatch(trace.stderr, -1) {
			steps = append(steps, match[1])
		}
	})
	if len(steps) < 2 {
		w.t.Fatalf("found only the steps %q", steps)
	}
	for _, step := range steps {
		survive("at "+step, func() {
			if r := w.with("CRASHPOINT", "kill:"+step).try(c.args...); r.code != -1 {
				w.t.Fatalf("not killed at %s: %s", step, r)
			}
		})
	}
	random := rand.New(rand.NewPCG(1, uint64(len(c.name))))
	for i := range randomFoundryKills + randomGatewayKills {
		delay := time.Duration(random.Float64() * float64(took))
		survive(fmt.Sprintf("%s into %s", delay, took), func() {
			p := w.start(w.command(w.bin, c.args...))
			<-time.After(delay)
			if i < randomFoundryKills {
				check(w.t, p.cmd.Process.Kill())
			} else {
				w.killGateways()
			}
			p.wait()
		})
	}
	w.t.Logf("%s survived kills at its %d steps, and at %d random moments", c.name, len(steps), randomFoundryKills+randomGatewayKills)
}

// gateways lists the process ids of this world's gateways.
func (w *world) gateways() (pids []int) {
	for _, process := range w.processes() {
		if fields := strings.Fields(process); len(fields) > 2 && fields[2] == "gateway" {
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

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// wantOnly fails unless there are just the parts of n sandboxes. Only what Docker
// finishes after its caller has died may take a prune.
func (w *world) wantOnly(n int, when string) {
	w.t.Helper()
	if files := append(w.glob("sandboxes/*"), w.glob("worktrees/*")...); len(files) != 2*n {
		w.t.Fatalf("after a kill %s, there are the folders %q", when, files)
	}
	var counts []int
	exact := poll(patience, func() bool {
		counts = []int{len(w.owned("container")), len(w.owned("network")), len(w.gateways()), len(w.glob("repos/*/work.git/worktrees/*"))}
		if slices.Min(counts) == n && slices.Max(counts) == n {
			return true
		}
		w.foundry("prune", "--yes")
		return false
	})
	if !exact {
		w.t.Fatalf("after a kill %s, there are %v containers, networks, gateways and worktrees; want %d of each", when, counts, n)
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
