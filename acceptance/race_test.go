//go:build acceptance

package acceptance

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"foundry/state"
)

// runTogether starts the commands together, and waits for them all.
func (w *world) runTogether(commands ...[]string) (results []result) {
	var running []*process
	for _, args := range commands {
		running = append(running, w.start(w.command(w.bin, args...)))
	}
	for _, p := range running {
		results = append(results, p.wait())
	}
	return results
}

func TestTwentyNewAtOnceCloneOnce(t *testing.T) {
	w := newBareWorld(t)
	backend := w.gitBackend(w.repo("app"))
	var clones atomic.Int32
	url := w.serveTLS(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.Error(err)
		}
		if bytes.Contains(body, []byte("command=fetch")) {
			clones.Add(1)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		backend.ServeHTTP(rw, r)
	})).URL + "/owner/app"

	subnets := map[string]bool{}
	for _, r := range w.runTogether(slices.Repeat([][]string{{"new", url, "feature", "--json"}}, 20)...) {
		if r.code != 0 {
			t.Fatal(r)
		}
		subnets[decode[sandbox](w, r.stdout).Subnet] = true
	}

	if clones.Load() != 1 || len(subnets) != 20 || len(w.list()) != 20 {
		t.Errorf("%d clones, %d subnets and %d sandboxes; want 1, 20 and 20",
			clones.Load(), len(subnets), len(w.list()))
	}
}

func TestOneNameHasOneWinner(t *testing.T) {
	w := newWorld(t)
	won := 0
	create := []string{"new", w.repo("app"), "--name", "box", "--json"}
	for _, r := range w.runTogether(create, create, create, create) {
		if r.code == 0 {
			won++
		} else {
			w.equal("the loser's code", decode[failure](w, r.stdout).Error.Code, "already_exists")
		}
	}
	if won != 1 {
		t.Errorf("%d won, want 1", won)
	}
	w.equal("the winner's files", w.sh("box", "cat README.md"), "hello")
}

func TestDestroyRacesStartAndExec(t *testing.T) {
	w := newWorld(t)
	w.create(w.repo("app"), "--name", "box")
	for round := range 4 {
		// It reports each write once it is made, and goes on until the destroy ends it.
		script := fmt.Sprintf(`n=0; while n=$((n+1)); echo %d.$n >>written; do echo %[1]d.$n; sleep 0.01; done`, round)
		writer := w.start(w.command(w.bin, "exec", "box", "--", "sh", "-c", script))
		w.eventually("the first write", func() bool { return strings.Contains(writer.stdout.String(), "\n") })
		if round%2 == 0 {
			w.foundry("stop", "box", "--grace", "1s")
		}
		late := fmt.Sprint("late.", round)
		write := []string{"exec", "box", "--", "sh", "-c", "echo " + late + " >>written && echo " + late}
		results := w.runTogether(write, []string{"start", "box"}, []string{"destroy", "box"}, write)
		if results[2].code != 0 {
			t.Fatal(results[2])
		}
		reported := strings.Fields(writer.wait().stdout + results[0].stdout + results[3].stdout)
		w.wantNothingLeft()
		w.foundry("restore", "box")
		survivors := strings.Fields(w.sh("box", "cat written"))
		for _, line := range reported {
			at := slices.Index(survivors, line)
			if at < 0 {
				t.Fatalf("the write %s was reported, and is lost", line)
			}
			survivors = slices.Delete(survivors, at, at+1)
		}
	}
}

func TestDestroyRacesDiffAndStatus(t *testing.T) {
	w := newWorld(t)
	w.use(variant{tags: "faults"})
	w.create(w.repo("app"), "--name", "box")
	results := w.runTogether([]string{"destroy", "box"}, []string{"diff", "box"}, []string{"status", "box"})
	if r := results[0]; r.code != 0 {
		t.Fatal(r)
	}
	w.foundry("restore", "box")

	// status writes a note in the sandbox's folder. To meet the worst moment, this writes many while that is removed.
	proceed := w.holdAt("teardown.record", "destroy", "box")
	var notes atomic.Int32
	var writer sync.WaitGroup
	writer.Go(func() {
		for n := range 5000 {
			if notes.Add(1); os.Symlink("note", w.home.Path("sandboxes/box", fmt.Sprint(n))) != nil {
				return // the folder is gone
			}
		}
	})
	w.eventually("the first notes", func() bool { return notes.Load() > 100 })
	r := proceed()
	writer.Wait()
	if r.code != 0 {
		t.Fatal(r)
	}
	w.wantNothingLeft()
}

func TestWaitingForALockSaysWhy(t *testing.T) {
	w := newWorld(t)
	w.create(w.repo("app"), "--name", "box")
	lock, err := state.Acquire(t.Context(), w.home.Lock("sandbox", "box"), nil)
	check(t, err)

	stop := w.start(w.command(w.bin, "stop", "box"))
	w.eventually("a message about the wait", func() bool {
		return strings.Contains(stop.stderr.String(), "Waiting for another foundry that is working on box")
	})

	check(t, lock.Unlock())
	w.equal("the result", stop.wait().stdout, "stopped box\n")
}

func TestFortySandboxesAtOnce(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	for range 10 {
		var batch []*process
		for range 4 {
			batch = append(batch, w.start(w.command(w.bin, "new", repo)))
		}
		for _, p := range batch {
			if r := p.wait(); r.code != 0 {
				t.Error(r)
			}
		}
	}
	subnets := map[netip.Prefix]bool{}
	for _, box := range w.list() {
		subnet := netip.MustParsePrefix(box.Subnet)
		subnets[subnet.Masked()] = true
		w.equal(box.Name, fmt.Sprint(box.Status, " /", subnet.Bits()), "running /27")
	}
	if containers := w.engine().owned("container"); len(subnets) != 40 || len(containers) != 40 {
		t.Errorf("got %d subnets and %d containers, want 40 of each", len(subnets), len(containers))
	}
	w.foundry("destroy-all", "--yes")
	w.wantNothingLeft()
}
