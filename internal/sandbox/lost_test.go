package sandbox_test

import (
	"context"
	"errors"
	"testing"

	"foundry/internal/backend"
	"foundry/internal/backend/backendtest"
	"foundry/internal/config"
	"foundry/internal/progress"
	"foundry/internal/sandbox"
)

// evicting lists each running container as a cluster does a pod that it is taking away.
type evicting struct{ *backendtest.Roots }

func (e evicting) Open(context.Context, backend.Endpoint, progress.Reporter) (backend.Backend, error) {
	return e, nil
}

func (e evicting) List(ctx context.Context, owner backend.Owner, kinds ...backend.Kind) ([]backend.Resource, error) {
	all, err := e.Roots.List(ctx, owner, kinds...)
	for i, found := range all {
		if found.Status.Running {
			all[i].Status = backend.Status{Exists: true, Ended: true, Lost: "is being deleted"}
		}
	}
	return all, err
}

func TestALostContainerEndsBeforeItsFilesAreSavedOrChanged(t *testing.T) {
	w := newWorld(t)
	w.host.Driver = evicting{w.fake}
	box := w.create(request("box"))
	check(t, sandbox.WhilePaused(t.Context(), box, func() error {
		if w.resources(box.Owner(), backend.KindContainer)[0].Status.Running {
			return errors.New("it runs during the pause")
		}
		return nil
	}))

	check(t, sandbox.Start(t.Context(), box))
	w.setStrike(func(call string) error {
		if call == "backend Stop" {
			return errInjected
		}
		return nil
	})
	if result := sandbox.Destroy(t.Context(), box, sandbox.DestroyOptions{}); !errors.Is(result.Err, errInjected) {
		t.Fatalf("one that can't be stopped was %s: %v", result.Result, result.Err)
	}
}

func TestDestroySparesThePodThatHoldsADeletedClaim(t *testing.T) {
	w := newWorld(t)
	box := w.create(request("box"))
	box.Storage, box.Docker.Cluster.Namespace = config.VolumeFiles, "team"
	check(t, box.Save())
	contains(t, sandbox.Destroy(t.Context(), box, sandbox.DestroyOptions{}).Err, "its files go with its pod")
	if !w.resources(box.Owner(), backend.KindContainer)[0].Status.Running {
		t.Error("the pod was stopped")
	}
}
