//go:build acceptance

package acceptance

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"foundry/state"
)

// race starts the commands together, and waits for them all.
func (w *world) race(commands ...[]string) (results []result) {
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
	for _, r := range w.race(slices.Repeat([][]string{{"new", url, "feature", "--json"}}, 20)...) {
		if r.code != 0 {
			t.Fatal(r)
		}
		subnets[decode[sandbox](w, r.stdout).Subnet] = true
	}

	if clones.Load() != 1 || len(subnets) != 20 || len(w.list()) != 20 {
		t.Errorf("%d clones, %d subnets and %d sandboxes; want 1, 20 and 20", clones.Load(), len(subnets), len(w.list()))
	}
}

func TestOneNameHasOneWinner(t *testing.T) {
	w := newWorld(t)
	won := 0
	for _, r := range w.race(slices.Repeat([][]string{{"new", w.repo("app"), "--name", "box", "--json"}}, 4)...) {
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
	write := []string{"exec", "box", "--", "sh", "-c", "echo x >>written"}
	written := 0
	for round := range 4 {
		if round%2 == 0 {
			w.foundry("stop", "box")
		}
		results := w.race(write, []string{"start", "box"}, []string{"destroy", "box"}, write)
		if results[2].code != 0 {
			t.Fatal(results[2])
		}
		w.wantNothingLeft()
		w.foundry("restore", "box")
		for _, r := range []result{results[0], results[3]} {
			if r.code == 0 {
				written++
			}
		}
		if got := strings.Count(w.sh("box", "touch written; cat written"), "x"); got < written {
			t.Fatalf("%d writes were reported, and %d survived", written, got)
		}
	}
}

func TestAWaitSaysWhatFor(t *testing.T) {
	w := newWorld(t)
	w.create(w.repo("app"), "--name", "box")
	lock, err := state.Acquire(t.Context(), w.home.Lock("sandbox", "box"), nil)
	check(t, err)

	stop := w.start(w.command(w.bin, "stop", "box"))
	w.eventually("a word on the wait", func() bool {
		return strings.Contains(stop.stderr.String(), "Waiting for another foundry that is working on box")
	})

	check(t, lock.Unlock())
	w.equal("the result", stop.wait().stdout, "stopped box\n")
}
