package sandbox_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/status"
)

func TestNoProgramRunsBeforeTheFilesAreWritten(t *testing.T) {
	const start, container = "start the container and the gateway", "apply the container"
	for _, step := range sandbox.StepNames() {
		later := step == start || step == "set up" || step == "commit"
		if !later && step != "write compose.yaml" && !sandbox.Follows(start, step) {
			t.Errorf("the container may start before %q", step)
		}
		if step != "commit" && !sandbox.Follows("commit", step) {
			t.Errorf("the sandbox may be committed before %q", step)
		}
	}

	// The container is made meanwhile: here the files wait for it.
	w := newWorld(t)
	made := make(chan struct{})
	w.setStrike(func(call string) error {
		if call != "backend Start" {
			return nil
		}
		_, err := os.Stat(filepath.Join(w.host.Home.Worktree("box"), "README"))
		return err
	})
	_, err := sandbox.CreateAround(t.Context(), w.host, request("box"), func(step string, do func() error) error {
		switch step {
		case container:
			defer close(made)
		case "seed the files":
			select {
			case <-made:
			case <-time.After(time.Minute):
				return errors.New("the container waits for the files")
			}
		}
		return do()
	})
	check(t, err)
}

func TestNamesAreChosenOrRefused(t *testing.T) {
	w := newWorld(t)
	first, second := w.create(request("")), w.create(request(""))
	if first.Name == second.Name || first.Subnet.Overlaps(second.Subnet) {
		t.Errorf("got %s on %s, and %s on %s", first.Name, first.Subnet, second.Name, second.Subnet)
	}
	if _, err := sandbox.Fork(t.Context(), first, second.Name); fault.CodeOf(err) != fault.Exists {
		t.Errorf("a fork onto a name in use gave %v", err)
	}
	result := sandbox.Destroy(t.Context(), first, sandbox.DestroyOptions{KeepWorktree: true})
	check(t, result.Err)
	wantFile(t, filepath.Join(result.Worktree, "draft"), "an idea")
	_, err := sandbox.Create(t.Context(), w.host, request(first.Name))
	contains(t, err, "the kept worktree")
	w.wantWhole(second.Name)
}

func TestASubnetThatAnotherToolHasIsPassedOver(t *testing.T) {
	w := newWorld(t)
	box := w.create(request("box"))
	check(t, sandbox.Stop(t.Context(), box, 0))
	w.remove(box, backend.KindNetwork)
	had := box.Subnet
	check(t, w.fake.Apply(t.Context(), backend.Spec{Name: "other", Subnet: had}))
	w.wantWhole("box")
	if now := w.open("box").Subnet; now.Overlaps(had) || !now.IsValid() {
		t.Errorf("it had %s, and the record has %s", had, now)
	}
}

func TestASandboxThatIsNotIsolatedDoesNotRun(t *testing.T) {
	w := newWorld(t)
	w.configure("files: shared")
	for refusal, code := range map[error]fault.Code{
		guest.ErrUnseen: backend.CodeUnseen, guest.ErrUnwritable: backend.CodeUnseen, guest.ErrExposed: fault.Engine,
	} {
		w.with(func() { w.refusal = refusal })
		if _, err := sandbox.Create(t.Context(), w.host, request("box")); err == nil || fault.CodeOf(err) != code {
			t.Errorf("%q gave %v", refusal, err)
		}
		w.wantGone("box")
	}
	w.with(func() { w.refusal = nil })
	box := w.create(request("box"))
	check(t, sandbox.Stop(t.Context(), box, 0))
	// A back end with a network has to prove its isolation, which the fake can't.
	w.fake.About.NoNetwork = false
	contains(t, sandbox.Start(t.Context(), box), "no Prover")
	w.wantStatus(box, record.Stopped)
}

func TestStatusNamesWhatStartThenRepairs(t *testing.T) {
	w := newWorld(t)
	box := w.create(request("box"))
	for _, c := range []struct {
		damage  func() error
		status  record.Status
		problem string
	}{
		{func() error { return w.fake.Pause(t.Context(), box.Container()) }, record.Degraded, "paused"},
		{func() error { return sandbox.StopGateway(t.Context(), box) }, record.Degraded, "gateway is not running"},
		{func() error { w.remove(box, backend.KindContainer); return nil }, record.Broken, "container is gone"},
		{func() error { return w.fake.Stop(t.Context(), box.Container(), 0) }, record.Stopped, "[]"},
		{func() error { return os.Remove(filepath.Join(box.HomeDir(), ".gitconfig")) }, record.Running, "[]"},
	} {
		check(t, c.damage())
		contains(t, w.wantStatus(box, c.status).Problems, c.problem)
		if details, err := status.ReadDetails(t.Context(), box); details.Status != c.status || err != nil {
			t.Errorf("a closer look gave %s, want %s: %v, %v", details.Status, c.status, details.Problems, err)
		}
		w.wantWhole("box")
	}
	_, err := os.Stat(filepath.Join(box.HomeDir(), ".gitconfig"))
	check(t, err)

	w.setStrike(func(string) error { return errInjected })
	contains(t, w.wantStatus(box, record.Unknown).Problems, errInjected.Error())
}

func TestAnotherEngineAtTheSameAddressIsNotBelieved(t *testing.T) {
	w := newWorld(t)
	box := w.create(request("box"))
	w.remove(box, backend.KindContainer, backend.KindNetwork)
	w.fake.About.ID = "another"
	w.wantStatus(box, record.Unknown)
	for _, err := range []error{sandbox.Start(t.Context(), box), w.destroy(t.Context())} {
		if fault.CodeOf(err) != record.CodeOtherEngine {
			t.Errorf("got %v", err)
		}
	}
	if _, names := w.orphans(sandbox.PruneOptions{Stopped: true}); len(names) > 0 {
		t.Errorf("prune would take %q", names)
	}
	check(t, sandbox.Destroy(t.Context(), box, sandbox.DestroyOptions{WithoutEngine: true}).Err)
	_, err := sandbox.Restore(t.Context(), w.host, "box", "moved")
	check(t, err)
	w.wantWhole("moved")
}

func TestAMissingCredentialLeavesItWithoutAGateway(t *testing.T) {
	w := newWorld(t)
	const key = "sk-ant-api03-not-a-real-key-but-long-enough"
	w.env["ANTHROPIC_API_KEY"] = key
	box := w.create(request("box"))
	check(t, sandbox.Stop(t.Context(), box, 0))
	w.with(func() { delete(w.env, "ANTHROPIC_API_KEY") })
	if err := sandbox.Start(t.Context(), box); !errors.Is(err, sandbox.ErrDegraded) {
		t.Errorf("start gave %v", err)
	}
	check(t, sandbox.EnsureRunning(t.Context(), box))
	w.wantSaid("ANTHROPIC_API_KEY")
	w.wantStatus(box, record.Degraded)

	w.with(func() { w.env["ANTHROPIC_API_KEY"] = key })
	check(t, sandbox.EnsureRunning(t.Context(), box))
	w.wantStatus(box, record.Running)

	// A fork has placeholders of its own, in the agents' settings too.
	w.write(filepath.Join(box.HomeDir(), ".agent", "key"), box.Settings.Gateway.Grants[0].Placeholder)
	fork, err := sandbox.Fork(t.Context(), box, "")
	check(t, err)
	renewed := fork.Settings.Gateway.Grants[0].Placeholder
	wantFile(t, filepath.Join(fork.HomeDir(), ".agent", "key"), renewed)
	if renewed == box.Settings.Gateway.Grants[0].Placeholder {
		t.Error("the fork has its parent's placeholder")
	}
}

func TestADamagedRecordIsRepairedOrItsWorkSaved(t *testing.T) {
	w := newWorld(t)
	box := w.create(request("box"))
	w.write(box.Path(record.StateFile), "{")
	damaged := w.open("box")
	w.wantStatus(damaged, record.Broken)
	contains(t, sandbox.Start(t.Context(), damaged), record.StateFile)
	check(t, sandbox.Repair(t.Context(), damaged))
	w.wantWhole("box")

	// With its copy gone too, only compose.yaml has the id. A namesake with another id isn't its own.
	namesake := backend.Spec{Name: "namesake", Owner: box.Owner(), Volumes: []string{"namesake"}}
	namesake.Owner.ID = "another"
	check(t, w.fake.Apply(t.Context(), namesake))
	w.write(box.Path(record.StateFile), "{")
	check(t, os.Remove(filepath.Join(box.Checkout().HostGitDir(), record.BackupFile)))
	contains(t, sandbox.Repair(t.Context(), w.open("box")), record.StateFile)
	result := sandbox.Destroy(t.Context(), w.open("box"), sandbox.DestroyOptions{})
	check(t, result.Err)
	if left := w.resources(backend.Owner{Anyone: true}); len(left) != 1 || left[0].Name != "namesake" {
		t.Errorf("the back end is left with %v", left)
	}
	_, err := sandbox.Restore(t.Context(), w.host, result.TrashID, "")
	contains(t, fault.HintOf(err), "its files and git directory are in")
}

func TestAChangedGitFileStopsTheSandbox(t *testing.T) {
	w := newWorld(t)
	box := w.create(request("box"))
	check(t, sandbox.SyncBriefly(t.Context(), box))
	gitFile := filepath.Join(box.Checkout().Dir(), ".git")
	check(t, os.Rename(w.write(gitFile+".new", "gitdir: /elsewhere\n"), gitFile))
	sandbox.SyncOrWarn(t.Context(), box)
	w.wantSaid("box was stopped")
	w.wantStatus(box, record.Stopped)
	check(t, sandbox.SyncBriefly(t.Context(), w.wantWhole("box")))
}

func TestRewindPausesAndCanBeUndone(t *testing.T) {
	w := newWorld(t)
	box := w.create(request("box"))
	draft := filepath.Join(box.Checkout().Dir(), "draft")
	_, err := sandbox.Rewind(t.Context(), box, "")
	contains(t, err, "no earlier checkpoint")
	_, err = sandbox.TakeCheckpoint(t.Context(), box, "good")
	check(t, err)
	w.write(draft, "a mistake")

	var paused atomic.Bool
	w.setStrike(func(call string) error {
		paused.CompareAndSwap(false, call == "backend Pause")
		return nil
	})
	rewound, err := sandbox.Rewind(t.Context(), box, "")
	check(t, err)
	if w.setStrike(nil); !paused.Load() {
		t.Error("it was not paused")
	}
	w.wantStatus(box, record.Running)
	wantFile(t, draft, "an idea")
	_, err = sandbox.Rewind(t.Context(), box, rewound.Undo.Label)
	check(t, err)
	wantFile(t, draft, "a mistake")

	_, err = sandbox.DeleteCheckpoint(t.Context(), box, "good")
	check(t, err)
	if _, err = sandbox.Rewind(t.Context(), box, "good"); fault.CodeOf(err) != fault.NotFound {
		t.Errorf("a deleted checkpoint gave %v", err)
	}
}

func TestWhilePausedFreezesTheServicesToo(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.withServices(request("box")))
	paused := func() (count int) {
		for _, container := range w.resources(box.Owner(), backend.KindContainer) {
			if container.Status.Paused {
				count++
			}
		}
		return count
	}
	ctx, interrupt := context.WithCancel(t.Context())
	during := 0
	err := sandbox.WhilePaused(ctx, box, func() error {
		during = paused()
		interrupt()
		return errInjected
	})
	if !errors.Is(err, errInjected) || during != 3 || paused() != 0 {
		t.Errorf("%d were paused, and %d still are; the error is %v", during, paused(), err)
	}
}

func TestARestoreFetchesALostMirrorWithTodaysTimeout(t *testing.T) {
	w := newWorld(t)
	box := w.create(request("box"))
	box.Settings.Git.Timeout = 1 // a nanosecond, in which no fetch succeeds
	check(t, box.Save())
	check(t, sandbox.Destroy(t.Context(), box, sandbox.DestroyOptions{}).Err)
	check(t, os.RemoveAll(w.host.Home.Path("repos")))
	_, err := sandbox.Restore(t.Context(), w.host, "box", "")
	check(t, err)
	w.wantWhole("box")
}
