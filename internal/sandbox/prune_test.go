package sandbox_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"foundry/internal/backend"
	"foundry/internal/backend/backendtest"
	"foundry/internal/config"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

// prune removes the orphans, after checking that their names begin as wanted.
func (w *world) prune(options sandbox.PruneOptions, want ...string) {
	w.t.Helper()
	orphans, names := w.orphans(options)
	if !slices.EqualFunc(names, want, strings.HasPrefix) {
		w.t.Fatalf("prune finds %q, want %q", names, want)
	}
	for _, orphan := range orphans {
		check(w.t, orphan.Remove(w.t.Context()))
	}
}

func TestPruneTakesOrphansAndNothingElse(t *testing.T) {
	w := newWorld(t)
	crashed, halfMade, lost := w.create(request("crashed")), w.create(request("half")), w.create(request("lost"))
	w.prune(sandbox.PruneOptions{Stopped: true, Trash: true})

	check(t, w.fake.Stop(t.Context(), crashed.Container(), 0))
	halfMade.Phase = record.Creating
	check(t, halfMade.Save())
	check(t, errors.Join(os.RemoveAll(lost.Path()), os.RemoveAll(lost.Checkout().Dir())))
	check(t, sandbox.StopGateway(t.Context(), lost))
	foreign := backend.Spec{Owner: backend.Owner{Home: "another", ID: "x", Name: "lost"}, Volumes: []string{"foreign"}}
	check(t, w.fake.Apply(t.Context(), foreign))
	w.fake.Images["old"] = backendtest.Image{ID: "sha256:old", Built: backend.Build{Home: w.host.Home.ID()}}
	w.prune(sandbox.PruneOptions{},
		"gateway crashed", "sandbox half", "container foundry-lost", "network foundry-lost", "branch foundry/lost",
		"refs refs/foundry/"+lost.ID, "image old")
	w.wantGone("half")
	w.prune(sandbox.PruneOptions{})
	if len(w.resources(foreign.Owner)) != 1 {
		t.Error("another home's volume is gone")
	}

	w.prune(sandbox.PruneOptions{Stopped: true}, "sandbox crashed")
	w.prune(sandbox.PruneOptions{})
	w.prune(sandbox.PruneOptions{Trash: true}, "trash crashed", "mirror ")
	w.prune(sandbox.PruneOptions{Stopped: true, Trash: true})
}

func TestPruneLeavesWhatHasComeIntoUseSince(t *testing.T) {
	w := newWorld(t)
	box := w.create(request("box"))
	check(t, w.fake.Stop(t.Context(), box.Container(), 0))
	gateway, _ := w.orphans(sandbox.PruneOptions{})
	stopped, _ := w.orphans(sandbox.PruneOptions{Stopped: true})
	w.wantWhole("box")
	for _, orphan := range []sandbox.Orphan{gateway[0], stopped[0]} {
		if err := orphan.Remove(t.Context()); !errors.Is(err, sandbox.ErrInUse) {
			t.Errorf("removing the %s gave %v", orphan.Kind, err)
		}
	}
	w.wantStatus(box, record.Running)

	w.purge("box")
	mirror, _ := w.orphans(sandbox.PruneOptions{})
	w.create(request("box"))
	if err := mirror[0].Remove(t.Context()); !errors.Is(err, sandbox.ErrInUse) {
		t.Errorf("removing the mirror gave %v", err)
	}
	w.wantWhole("box")
}

func TestFiltersChooseSandboxesAndSkipBusyOnes(t *testing.T) {
	w := newWorld(t)
	labelled := request("labelled")
	labelled.Labels = []string{"team=red"}
	w.create(labelled)
	w.create(request("plain"))
	selected := func(filter sandbox.Filter) (boxes []*record.Sandbox, names string) {
		boxes, err := sandbox.Select(t.Context(), w.host, filter)
		check(t, err)
		for _, box := range boxes {
			names += box.Name + " "
		}
		return boxes, strings.TrimSpace(names)
	}
	for want, filters := range map[string][]sandbox.Filter{
		"labelled plain": {{}, {Repo: repo}, {Repo: "app"}, {OlderThan: new(time.Nanosecond)}, {Idle: new(-time.Hour)}},
		"labelled":       {{Labels: []string{"team"}}, {Labels: []string{"team=red"}}},
		"": {
			{Labels: []string{"team=blue"}}, {Repo: "other"}, {OlderThan: new(time.Hour)}, {Idle: new(time.Hour)},
		},
	} {
		for _, filter := range filters {
			if _, names := selected(filter); names != want {
				t.Errorf("%+v chose %q, want %q", filter, names, want)
			}
		}
	}

	options := sandbox.DestroyAllOptions{Done: func(sandbox.DestroyResult) {}}
	destroyAll := func(want sandbox.DestroyStatus, processes ...[]string) {
		t.Helper()
		w.with(func() { w.processes = processes })
		boxes, _ := selected(options.Filter)
		if results := sandbox.DestroyAll(t.Context(), w.host, boxes, options).Results; results[0].Result != want {
			t.Errorf("with %q running, got %+v, want %s", processes, results, want)
		}
	}
	options.Filter = sandbox.Filter{Labels: []string{"team"}, OlderThan: new(time.Nanosecond)}
	destroyAll(sandbox.Skipped, []string{"tmux"}, []string{"make", "test"})
	options.DryRun = true
	destroyAll(sandbox.WouldDestroy, []string{"tmux"}, []string{"-bash"})
	w.wantWhole("labelled")

	stray := backend.Spec{Owner: backend.Owner{Home: w.host.Home.ID(), ID: "x"}, Volumes: []string{"stray"}}
	check(t, w.fake.Apply(t.Context(), stray))
	options.Filter, options.DryRun = sandbox.Filter{}, false
	destroyAll(sandbox.Destroyed, []string{"make", "test"})
	w.wantGone("labelled")
	w.wantGone("plain")
}

func TestCleanupSparesVolumesThatWereNeverSaved(t *testing.T) {
	w := newWorld(t)
	inVolumes := func(name string) *record.Sandbox {
		box := w.create(request(name))
		box.Storage = config.VolumeFiles
		check(t, errors.Join(box.SaveReady(), sandbox.StopGateway(t.Context(), box)))
		check(t, w.fake.Apply(t.Context(), backend.Spec{Owner: box.Owner(), Volumes: []string{name + "_workspace"}}))
		check(t, errors.Join(os.RemoveAll(box.Path()), os.RemoveAll(box.Checkout().Dir())))
		return box
	}
	lost, damaged := inVolumes("lost"), inVolumes("damaged")
	w.write(damaged.Path(record.StateFile), "{")
	if found := w.open("damaged"); found.Damage == nil || found.ID != damaged.ID {
		t.Fatalf("with nothing left but a damaged record, it is %+v", found)
	}
	check(t, os.RemoveAll(damaged.Path()))

	sandbox.DestroyAll(t.Context(), w.host, nil, sandbox.DestroyAllOptions{})
	w.wantSaid("the old volumes of lost")
	orphans, _ := w.orphans(sandbox.PruneOptions{Stopped: true, Trash: true})
	for _, orphan := range orphans {
		check(t, orphan.Remove(t.Context()))
	}
	for _, box := range []*record.Sandbox{lost, damaged} {
		if left := w.resources(box.Owner()); len(left) != 3 {
			t.Errorf("of %s, only %v is left", box.Name, left)
		}
	}
	w.prune(sandbox.PruneOptions{Purge: true}, "container", "container", "network", "network", "volume", "volume")
	if w.host.HasUnsavedVolumes(lost.ID) {
		t.Error("its mark outlasts it")
	}
}
