package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"foundry/internal/backend"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/timing"
	"foundry/state"
)

// proofVersion rises when the proof gets stricter, or its file changes.
const proofVersion = 1

// proofLifetime is for an engine that restarts without a sign.
const proofLifetime = 24 * time.Hour

// storedProof says that an engine has passed, with one runtime.
type storedProof struct {
	Version int `json:"version"`
	// Boot changes when the engine restarts, or it or its kernel is updated.
	Boot     string    `json:"boot"`
	ProvedAt time.Time `json:"proved_at"`
}

func (s storedProof) holds(boot string, now time.Time) bool {
	return s.Version == proofVersion && s.Boot == boot && now.Sub(s.ProvedAt).Abs() < proofLifetime
}

// ProveIsolation fails unless the sandbox's engine keeps a sandbox from the engine's host and from other sandboxes.
// Unless afresh is set, a proof holds until the engine restarts. The sandbox need not exist.
func ProveIsolation(ctx context.Context, box *record.Sandbox, afresh bool) error {
	defer timing.Step(ctx, "prove isolation")()
	engine, err := box.Engine(ctx)
	if err != nil {
		return err
	}
	facts, err := engine.Facts(ctx)
	if err != nil || facts.NoNetwork {
		return err
	} else if facts.Endpoint.OnCluster() {
		return provePod(ctx, box, afresh)
	}
	prover, err := backend.As[backend.Prover](engine)
	if err != nil {
		return err
	}
	boot, err := prover.Boot(ctx)
	if err != nil {
		return err
	}
	// Podman's runtime changes without a restart.
	host, boot := box.Host, fmt.Sprint(facts.Version, " ", facts.Kernel, " ", facts.Runtimes, " ", boot)
	subject := facts.ID + "\x00" + box.Settings.Runtime
	// Podman has the same id on every machine, and so has Docker on a machine's clones.
	if facts.Endpoint.Remote() {
		subject += "\x00" + facts.Endpoint.Host
	}
	name := fmt.Sprintf("%.12x.json", sha256.Sum256([]byte(subject)))
	path := host.Home.Cache("isolation", name)
	proved := func() bool {
		// A file that can't be read is no proof, and the next one replaces it.
		stored, err := state.ReadJSON[storedProof](path, proofVersion)
		return !afresh && err == nil && stored.holds(boot, time.Now())
	}
	if proved() {
		return nil
	}
	waiting := host.Report.Waiting("another foundry that is proving the engine's isolation")
	return state.WithLock(ctx, host.Home.Lock("isolation", "proof"), waiting, func() (err error) {
		if proved() {
			return nil
		}
		// The helpers may belong to no sandbox, so this lock is what keeps cleanup from them.
		lock, err := state.AcquireShared(ctx, host.LockPath(""), nil)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, lock.Unlock()) }()
		// An earlier pass must not outlive a failure.
		cache := safefs.Dir(filepath.Dir(path))
		if err := errors.Join(cache.Make(0o700), cache.RemoveAll(name)); err != nil {
			return err
		}
		if err := prove(ctx, box, engine, prover); err != nil {
			return err
		}
		return state.WriteJSON(path, storedProof{proofVersion, boot, time.Now().UTC()})
	})
}

// provePod starts a pod for nothing but its proof, which a cluster's back end asks of each pod anyway.
func provePod(ctx context.Context, box *record.Sandbox, afresh bool) error {
	if !afresh {
		return nil
	}
	lock, err := state.AcquireShared(ctx, box.Host.LockPath(""), nil)
	if err != nil {
		return err
	}
	helper, err := plan.StartProofHelper(ctx, box, box.Docker.Cluster.InitImage, "")
	if err == nil {
		err = helper.Close()
	}
	return errors.Join(err, lock.Unlock())
}
