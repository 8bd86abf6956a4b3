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
		if results := sandbox.DestroyAll(t.Context(), w.host, boxes, options); results[0].Result != want {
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
