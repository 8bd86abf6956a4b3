package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/saved"
)

var errInjected = fault.New(fault.Engine, "an injected failure")

// A failure is a way in which a call goes wrong.
type failure string

const (
	// once fails one call, and leaves the command its rollback.
	once failure = "one call fails"
	// outage fails every later call too. The command can undo nothing, as if it had been killed.
	outage failure = "all calls fail from then on"
	// interrupt is Ctrl-C.
	interrupt failure = "interrupted"
)

// failEachCall runs a command once to learn its calls to the fakes, and then again for each with that one failing.
// before readies each run. after gets the command's error, when all works again.
func (w *world) failEachCall(how failure, before func(), command func(context.Context) error, after func(error)) {
	w.t.Helper()
	// A call is known by its name and count, since calls with different names come in any order.
	run := func(at string) (calls []string, err error) {
		before()
		var lock sync.Mutex
		counts, struck := map[string]int{}, false
		w.setStrike(func(name string) error {
			lock.Lock()
			defer lock.Unlock()
			counts[name]++
			call := fmt.Sprint(name, " #", counts[name])
			calls, struck = append(calls, call), struck || call == at
			return fault.OnlyIf(call == at || struck && how == outage, errInjected)
		})
		err = command(w.t.Context())
		w.setStrike(nil)
		lock.Lock()
		defer lock.Unlock()
		if at != "" && !struck {
			w.t.Fatalf("the call %s never came, in %q", at, calls)
		}
		if err != nil && !strings.Contains(err.Error(), errInjected.Error()) {
			w.t.Fatalf("%s at %q, and the error doesn't say so: %v", how, at, err)
		}
		return calls, err
	}
	calls, err := run("")
	check(w.t, err)
	after(nil)
	failed := 0
	for _, at := range calls {
		// A back end asks for its facts once, and the images are the plan's business.
		repeat := !strings.HasSuffix(at, " #1")
		if repeat && strings.Contains(at, "Facts") || strings.Contains(at, "Image") {
			continue
		}
		w.t.Logf("%s: %s", how, at)
		_, err := run(at)
		if after(err); err != nil {
			failed++
		}
	}
	if failed == 0 {
		w.t.Fatalf("no failure of %q reached the caller", calls)
	}
}

func eachFailure(t *testing.T, test func(w *world, how failure), ways ...failure) {
	t.Parallel()
	for _, how := range ways {
		t.Run(string(how), func(t *testing.T) { test(newWorld(t), how) })
	}
}

func (w *world) purge(name string) {
	w.t.Helper()
	check(w.t, sandbox.Destroy(w.t.Context(), w.open(name), sandbox.DestroyOptions{Purge: true}).Err)
}

func TestAFailureAtEachStepOfCreateLeavesNothing(t *testing.T) {
	eachFailure(t, func(w *world, how failure) {
		for _, at := range sandbox.StepNames() {
			ctx, cancel := context.WithCancelCause(w.t.Context())
			_, err := sandbox.CreateAround(ctx, w.host, request("box"), func(step string, do func() error) error {
				// Once it is committed, a sandbox stays.
				if step == "commit" && at == "commit" {
					return errInjected
				}
				if err := do(); err != nil || step != at {
					return err
				}
				if how == outage {
					w.setStrike(func(string) error { return errInjected })
				}
				if how == interrupt {
					cancel(errInjected)
					return nil
				}
				return errInjected
			})
			cancel(nil)
			if w.setStrike(nil); !errors.Is(err, errInjected) {
				w.t.Fatalf("a failure at %q gave %v", at, err)
			}
			if how == outage && at != "commit" {
				contains(w.t, err, "the next command will clear away the rest")
				w.nextCommand(w.t.Context())
				w.wantSaid("Clearing away")
			}
			w.wantGone("box")
		}
		w.wantNoOrphans()
		w.wantWhole(w.create(request("box")).Name)
	}, once, outage, interrupt)
}

func TestAFailureOfEachCallOfCreateLeavesNothing(t *testing.T) {
	w := newWorld(t)
	asked := w.withServices(request("box"))
	asked.Command = []string{"agent"}
	w.create(asked)
	w.purge("box") // so that every run finds the same in the caches
	w.failEachCall(once, func() {}, func(ctx context.Context) error {
		_, err := sandbox.Create(ctx, w.host, asked)
		return err
	}, func(err error) {
		if err == nil {
			w.addWork(w.open("box"))
			w.wantWhole("box")
			w.purge("box")
		}
		w.wantGone("box")
	})
	w.wantNoOrphans()
}

func TestAFailedStopOrStartLeavesTheSandboxWhole(t *testing.T) {
	eachFailure(t, func(w *world, how failure) {
		asked := request("box")
		if how == once {
			asked = w.withServices(asked)
		}
		box := w.create(asked)
		stop := func(ctx context.Context) error { return sandbox.Stop(ctx, box, 0) }
		start := func(ctx context.Context) error { return sandbox.Start(ctx, box) }
		w.failEachCall(how, func() {}, stop, func(err error) {
			if err == nil {
				w.wantStatus(box, record.Stopped)
			}
			w.wantWhole("box")
		})
		for _, lost := range [][]backend.Kind{{}, {backend.KindNetwork}} {
			w.failEachCall(how, func() {
				check(w.t, stop(w.t.Context()))
				w.remove(box, lost...)
			}, start, func(error) { w.wantWhole("box") })
		}
		w.wantNoOrphans()
	}, once, outage)
}

// wantWholeOrInTrash checks that the work is in one place, and brings it back from there.
func (w *world) wantWholeOrInTrash(name string) (wasInTrash bool) {
	w.t.Helper()
	if wasInTrash = len(w.nextCommand(w.t.Context())) == 0; wasInTrash {
		w.wantGone(name)
		_, err := sandbox.Restore(w.t.Context(), w.host, name, "")
		check(w.t, err)
	}
	w.wantWhole(name)
	if trash, err := saved.Trash(w.host); len(trash) > 0 || err != nil {
		w.t.Fatalf("the trash still has %v: %v", trash, err)
	}
	return wasInTrash
}

func (w *world) destroy(ctx context.Context) error {
	return sandbox.Destroy(ctx, w.open("box"), sandbox.DestroyOptions{}).Err
}

func TestAFailedDestroyLosesNoWork(t *testing.T) {
	w := newWorld(t)
	w.create(request("box"))
	w.failEachCall(outage, func() {}, w.destroy, func(err error) {
		if !w.wantWholeOrInTrash("box") && err == nil {
			t.Fatal("a destroy that succeeded left the sandbox")
		}
	})
	w.wantNoOrphans()
}

func TestAFailedRestoreLosesNoWork(t *testing.T) {
	w := newWorld(t)
	w.create(request("box"))
	w.failEachCall(outage, func() { check(t, w.destroy(t.Context())) }, func(ctx context.Context) error {
		_, err := sandbox.Restore(ctx, w.host, "box", "")
		return err
	}, func(err error) {
		if w.wantWholeOrInTrash("box") && err == nil {
			t.Fatal("a restore that succeeded left the sandbox in the trash")
		}
	})
	w.wantNoOrphans()
}

func TestAFailedForkIsWholeOrGone(t *testing.T) {
	w := newWorld(t)
	box := w.create(request("box"))
	w.failEachCall(outage, func() {}, func(ctx context.Context) error {
		_, err := sandbox.Fork(ctx, box, "fork")
		return err
	}, func(err error) {
		if len(w.nextCommand(t.Context())) == 2 || err == nil {
			w.wantWhole("fork")
			w.purge("fork")
		}
		w.wantGone("fork")
		w.wantWhole("box")
	})
	w.wantNoOrphans()
}

func TestAFailedRewindLeavesNothingPausedForGood(t *testing.T) {
	w := newWorld(t)
	box := w.create(request("box"))
	_, err := sandbox.TakeCheckpoint(t.Context(), box, "good")
	check(t, err)
	w.failEachCall(once, func() {}, func(ctx context.Context) error {
		_, err := sandbox.Rewind(ctx, box, "good")
		return err
	}, func(error) {
		w.nextCommand(t.Context())
		w.wantWhole("box")
	})
}

func TestAFailedPruneTakesNothingThatIsInUse(t *testing.T) {
	w := newWorld(t)
	box := w.create(request("box"))
	stray := backend.Spec{Name: "stray", Owner: box.Owner(), Volumes: []string{"stray"}}
	stray.Owner.ID = "lost"
	w.failEachCall(outage, func() { check(t, w.fake.Apply(t.Context(), stray)) }, func(ctx context.Context) error {
		found, err := sandbox.Orphans(ctx, w.host, sandbox.PruneOptions{Stopped: true})
		for _, orphan := range found.Orphans {
			err = errors.Join(err, orphan.Remove(ctx))
		}
		return err
	}, func(err error) {
		if w.wantStatus(box, record.Running); err == nil && len(w.resources(stray.Owner)) > 0 {
			t.Fatal("a prune that succeeded left the stray volume")
		}
		w.wantWhole("box")
	})
}
