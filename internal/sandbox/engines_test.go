package sandbox_test

import (
	"context"
	"fmt"
	"testing"

	"foundry/internal/backend"
	"foundry/internal/backend/backendtest"
	"foundry/internal/fault"
	"foundry/internal/progress"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/status"
)

// twoEngines has the world's engine as the current one, and another at farAway.
type twoEngines struct {
	*backendtest.Roots
	far  *backendtest.Fake
	down bool
}

const farAway = "tcp://far.test:2376"

func (d *twoEngines) Open(_ context.Context, at backend.Endpoint, _ progress.Reporter) (backend.Backend, error) {
	if at.Host != farAway {
		return d.Roots, nil
	}
	return d.far, fault.OnlyIf(d.down, fault.New(fault.Engine, "no answer at %s", farAway))
}

func TestCleanupCoversEveryEngineThatWasUsed(t *testing.T) {
	w := newWorld(t)
	engines := &twoEngines{Roots: w.fake, far: backendtest.New(), down: true}
	w.host.Driver, w.host.Volumes, engines.far.About.ID = engines, sandbox.Volumes, "far"
	near, half := w.create(request("near")), w.create(request("half"))
	half.Phase, half.Storage, half.Docker = record.Creating, "volume", record.EngineRef{ID: "far"}
	half.Docker.Host = farAway
	check(t, half.Save())
	check(t, w.host.RememberEngine(half.Docker.Endpoint))
	check(t, backend.RemoveAll(t.Context(), w.fake, half.Owner(), backend.KindContainer, backend.KindNetwork))
	stray := backend.Spec{Owner: half.Owner(), Volumes: []string{"stray"}}
	check(t, engines.far.Apply(t.Context(), stray))

	boxes, err := sandbox.All(t.Context(), w.host)
	check(t, err)
	infos := status.Infos(t.Context(), boxes)
	listed := fmt.Sprintf("%s %s %s", infos[0].Status, infos[0].Engine, infos[1].Status)
	contains(t, listed, "unknown "+farAway+" running")
	found, err := sandbox.Orphans(t.Context(), w.host, sandbox.PruneOptions{})
	check(t, err)
	contains(t, fmt.Sprint(found), "{[] ["+farAway+"]}")
	w.wantSaid("half is left alone")

	_, err = sandbox.Open(t.Context(), w.host, "half")
	contains(t, fault.HintOf(err), "--without-engine half")
	options := sandbox.DestroyAllOptions{Done: func(result sandbox.DestroyResult) { check(t, result.Err) }}
	options.WithoutEngine, options.Purge = true, true
	report := sandbox.DestroyAll(t.Context(), w.host, boxes, options)
	contains(t, fmt.Sprint(report.Unreached, report.Incomplete), "["+farAway+"] <nil>")
	strict := sandbox.DestroyAllOptions{Strict: true, DryRun: true}
	report = sandbox.DestroyAll(t.Context(), w.host, nil, strict)
	contains(t, fmt.Sprint(fault.CodeOf(report.Incomplete), " ", report.Incomplete),
		"engine_unavailable the cleanup has left out "+farAway)
	w.wantSaid("no answer at " + farAway)
	w.wantGone(near.Name)
	w.wantGone(half.Name)

	engines.down = false
	check(t, sandbox.DestroyAll(t.Context(), w.host, nil, strict).Incomplete)
	w.prune(sandbox.PruneOptions{}, "volume stray", "mirror ")
	w.prune(sandbox.PruneOptions{})
}
