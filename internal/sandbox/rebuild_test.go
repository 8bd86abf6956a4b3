package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/saved"
	"foundry/internal/status"
)

func withVariable(value string) plan.Amendment {
	return plan.Amendment{Request: plan.Request{Env: []string{"TRY=" + value}}}
}

// wreck does to the files what a bad set-up might.
func (w *world) wreck(box *record.Sandbox) {
	check(w.t, os.RemoveAll(filepath.Join(box.Checkout().Dir(), "cache")))
	w.write(filepath.Join(box.Checkout().Dir(), "draft"), "overwritten")
	w.write(filepath.Join(box.HomeDir(), "notes"), "overwritten")
}

// markContainer stops the container, and gives it an exit code that no new one has.
func (w *world) markContainer(box *record.Sandbox, id backend.ID) (stillThere func() bool) {
	const mark = 42
	check(w.t, sandbox.Stop(w.t.Context(), box, 0))
	w.fake.SetStatus(id, backend.Status{Exists: true, Ended: true, ExitCode: mark})
	return func() bool {
		found, err := w.fake.Inspect(w.t.Context(), id)
		check(w.t, err)
		return found.ExitCode == mark
	}
}

func TestAFailureAtEachStepOfRebuildLeavesTheOldSandbox(t *testing.T) {
	eachFailure(t, func(w *world, how failure) {
		box := w.create(request("box"))
		output := w.write(filepath.Join(box.Checkout().Dir(), "cache", "built"), "output")
		var steps []string
		note := func(step string, do func() error) error {
			w.with(func() { steps = append(steps, step) })
			return do()
		}
		check(w.t, sandbox.RebuildAround(w.t.Context(), box, withVariable("old"), note))
		isOld := w.markContainer(box, box.Container())
		for _, at := range steps {
			ctx, cancel := context.WithCancelCause(w.t.Context())
			err := sandbox.RebuildAround(ctx, box, withVariable("new"), func(step string, do func() error) error {
				if step != "commit" || at != "commit" {
					if err := do(); err != nil || step != at {
						return err
					}
				}
				if step == "set up" {
					w.wreck(box)
				}
				switch how {
				case outage:
					w.setStrike(func(string) error { return errInjected })
				case interrupt:
					cancel(errInjected)
				}
				return errInjected
			})
			cancel(nil)
			if w.setStrike(nil); !errors.Is(err, errInjected) {
				w.t.Fatalf("a failure at %q gave %v", at, err)
			}
			if unfinished := w.host.IsRebuilding("box"); unfinished && how != outage {
				w.t.Fatalf("a failure at %q left the rest to the next command: %v", at, err)
			} else if unfinished {
				w.nextCommand(w.t.Context())
				w.wantSaid("the interrupted rebuild of box is undone")
			}
			now := w.open("box")
			if now.Settings.Env["TRY"] != "old" || !now.Stopped || !isOld() || len(w.resources(box.Owner())) != 2 {
				w.t.Fatalf("after a failure at %q there are %+v and %v", at, now.Record, w.resources(box.Owner()))
			}
			wantFile(w.t, output, "output")
		}
		w.wantWhole("box")
		w.wantNoOrphans()
		// An edit on the host looks the same as one by the set-up.
		all, err := sandbox.Checkpoints(box)
		check(w.t, err)
		if len(all) != 2 || all[0].Kind != saved.BeforeRebuild || all[1].Kind != saved.FailedRebuild {
			w.t.Fatalf("the checkpoints are %+v", all)
		}
		_, err = sandbox.Rewind(w.t.Context(), box, all[1].Label)
		check(w.t, err)
		wantFile(w.t, filepath.Join(box.Checkout().Dir(), "draft"), "overwritten")
	}, once, outage, interrupt)
}

// failRebuild has a rebuild fail after its set-up has done damage, and rewinds to the one checkpoint that is left.
func (w *world) failRebuild(box *record.Sandbox, damage func()) {
	w.t.Helper()
	err := sandbox.RebuildAround(w.t.Context(), box, plan.Amendment{}, func(step string, do func() error) error {
		if step != "set up" {
			return do()
		}
		damage()
		return errInjected
	})
	all, unread := sandbox.Checkpoints(box)
	if !errors.Is(err, errInjected) || unread != nil || len(all) != 1 {
		w.t.Fatalf("after %v the checkpoints are %+v (%v)", err, all, unread)
	}
	_, err = sandbox.Rewind(w.t.Context(), box, all[0].Label)
	check(w.t, err)
}

func TestAFailedRebuildKeepsWorkAmongOutputThatIsTooLargeToBackUp(t *testing.T) {
	w := newWorld(t)
	box := w.create(request("box"))
	output := filepath.Join(box.Checkout().Dir(), "build")
	settings := w.write(filepath.Join(output, ".env"), "by hand")
	check(t, os.Truncate(w.write(filepath.Join(output, "a"), ""), 1<<20))
	check(t, os.Truncate(w.write(filepath.Join(output, "b"), ""), files.MostBackedUpOutput))
	// These are more than a manifest names, and come before the folder.
	w.write(filepath.Join(box.Checkout().Dir(), ".gitignore"), "/build\n*.bin")
	for i := range 21 {
		large := w.write(filepath.Join(box.Checkout().Dir(), fmt.Sprintf("a%d.bin", i)), "")
		check(t, os.Truncate(large, files.MostBackedUpOutput+1))
	}
	w.failRebuild(box, func() { check(t, os.RemoveAll(output)) })
	w.wantSaid("and 12 more")
	wantFile(t, settings, "by hand")
}

func TestAFailedRebuildKeepsAChangeToTheGitDirectoryAlone(t *testing.T) {
	w := newWorld(t)
	box := w.create(request("box"))
	branch := filepath.Join(box.Checkout().SandboxGitDir(), "refs", "heads", "meanwhile")
	w.failRebuild(box, func() { w.write(branch, box.Base+"\n") })
	w.wantSaid("foundry rewind box failed-rebuild-2")
	wantFile(t, branch, box.Base+"\n")
}

func TestARebuildReplacesOnlyTheServicesThatChange(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.withServices(request("box")))
	compose := filepath.Join(w.dir, "extra", "compose.yaml")
	text, err := os.ReadFile(compose)
	check(t, err)
	w.write(compose, strings.Replace(string(text), "  web:", "  api:", 1))
	before := w.resources(box.Owner())
	renames := 0
	w.setStrike(func(call string) error {
		if call == "backend Rename" {
			renames++
		}
		return fault.OnlyIf(call == "commands SetUp", errInjected)
	})
	if _, err := sandbox.Rebuild(t.Context(), box, plan.Amendment{}); !errors.Is(err, errInjected) {
		t.Fatal(err)
	}
	w.setStrike(nil)
	if after := w.resources(box.Owner()); !slices.Equal(after, before) || renames != 4 {
		t.Fatalf("after %d renames there are %v, want %v", renames, after, before)
	}

	changes, err := sandbox.Rebuild(t.Context(), box, plan.Amendment{})
	check(t, err)
	contains(t, changes, "[services: adds api services: removes web]")
	w.wantWhole("box")
	if volumes := w.resources(box.Owner(), backend.KindVolume); len(volumes) != 3 {
		t.Errorf("the volumes are %v", volumes)
	}
}

func TestAKeptSandboxIsWholeAndSaysThatItsSetUpFailed(t *testing.T) {
	w := newWorld(t)
	w.configure("setup: [make deps]")
	kept := request("box")
	kept.KeepFailed = true
	failWith := func(failure error) error {
		w.setStrike(func(call string) error { return fault.OnlyIf(call == "commands SetUp", failure) })
		defer w.setStrike(nil)
		_, err := sandbox.Create(t.Context(), w.host, kept)
		return err
	}
	contains(t, failWith(errInjected), "injected")
	w.wantGone("box")

	err := failWith(fault.New(sandbox.CodeSetup, "exit code 7"))
	contains(t, []string{string(fault.CodeOf(err)), err.Error()}, "setup_failed exit code 7")
	contains(t, fault.HintOf(err), "foundry rebuild box")
	w.addWork(w.nextCommand(t.Context())[0])
	box := w.wantWhole("box")
	details, err := status.ReadDetails(t.Context(), box)
	check(t, err)
	contains(t, details.Problems, "its set-up failed")

	_, err = sandbox.Rebuild(t.Context(), box, plan.Amendment{})
	if check(t, err); w.wantWhole("box").SetUpFailed {
		t.Error("it is still marked")
	}
}
