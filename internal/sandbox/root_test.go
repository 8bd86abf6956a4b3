package sandbox_test

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/sandbox"
	"foundry/internal/sudo"
)

// callsOf returns the calls to the fakes that use makes.
func (w *world) callsOf(use func()) []string {
	var calls []string
	var lock sync.Mutex
	w.setStrike(func(call string) error {
		lock.Lock()
		defer lock.Unlock()
		calls = append(calls, call)
		return nil
	})
	use()
	w.setStrike(nil)
	lock.Lock()
	defer lock.Unlock()
	return slices.Clone(calls)
}

func TestAnImageIsOpenedOnceAndPrunedWithItsBase(t *testing.T) {
	w := newWorld(t)
	first := w.create(request("first"))
	calls := w.callsOf(func() { check(t, sandbox.Destroy(t.Context(), w.create(request("second")), purge).Err) })
	if !first.Settings.WritableRoot || slices.Contains(calls, "backend Commit") {
		t.Errorf("the first root is writable: %t; the second sandbox took %q", first.Settings.WritableRoot, calls)
	}
	delete(w.fake.Images, testImage)
	w.wantNoOrphans()
	check(t, sandbox.Destroy(t.Context(), first, purge).Err)
	_, names := w.orphans(sandbox.PruneOptions{})
	contains(t, strings.Join(names, "\n"), "image "+backend.OpenedPrefix)
}

var purge = sandbox.DestroyOptions{Purge: true}

func TestARootThatCannotBeOpenedStaysReadOnly(t *testing.T) {
	w := newWorld(t)
	full := fault.New(backend.CodeRefused, "the disk is full")
	w.setStrike(func(call string) error { return fault.OnlyIf(call == "backend Commit", full) })
	box := w.create(request("box"))
	w.setStrike(nil)
	w.wantSaid("the root is read-only")
	w.remove(box, backend.KindContainer)
	check(t, sandbox.StopGateway(t.Context(), box))
	if w.wantWhole("box").Settings.WritableRoot {
		t.Error("a new container has another kind of root")
	}
}

func TestARepairKeepsAWritableRootUnlessTheEngineWouldHangOnIt(t *testing.T) {
	w := newWorld(t)
	box := w.create(request("box"))
	check(t, sandbox.Stop(t.Context(), box, 0))
	w.remove(box, backend.KindNetwork)
	calls := w.callsOf(func() { w.wantWhole("box") })
	if !slices.Contains(calls, "backend Reconnect") || slices.Contains(calls, "backend Remove") {
		t.Errorf("want a new network and no removal, got %q", calls)
	}

	check(t, sandbox.Stop(t.Context(), box, 0))
	w.fake.Modes = map[string]fs.FileMode{"/etc/group": fs.ModeNamedPipe}
	w.write(filepath.Join(box.HomeDir(), sudo.NoteFile), "jq\n--option\n")
	w.with(func() { w.gitCode = 1 })
	calls = w.callsOf(func() { check(t, sandbox.Start(t.Context(), box)) })
	if removal := slices.Index(calls, "backend Remove"); removal < 0 || removal > slices.Index(calls, "backend Start") {
		t.Errorf("want the container removed before any start, got %q", calls)
	}
	w.wantSaid("lacks packages that sudo had installed: jq (")
}
