package fileops

import (
	"context"
	"errors"
	"fmt"
	"path"

	"foundry/internal/safefs"
	"foundry/internal/snapshot"
)

// The operations that make one folder like another.
var (
	PlanReset = Op[Reset, safefs.Plan]{"plan-reset", planReset, workTimeout, largeResult}
	// ApplyReset returns what somebody has edited since the plan, and so is left.
	ApplyReset = Op[PlannedReset, []string]{"apply-reset", applyReset, workTimeout, largeResult}
	// Copy plans and applies a reset, of a folder that it makes if need be. It does nothing if From is missing.
	Copy = Op[Reset, None]{"copy", copyFolder, workTimeout, smallResult}
)

// Reset describes a safefs.Reset.
type Reset struct {
	From, To, Skip string
	KeepTimes      bool
	// Without is left alone in both folders, and with WithoutCaches so are the caches of a home.
	Without       snapshot.Paths
	WithoutCaches bool
	// With Partial, all is left alone but Only. There each path has true if it becomes a file, so that a folder in its
	// place must go whole.
	Partial bool
	Only    snapshot.Paths
}

func (r Reset) reset() safefs.Reset {
	except := func(entry safefs.Entry) bool {
		return r.Without[entry.Path] || r.WithoutCaches && IsCache(entry.Path, entry.Info.IsDir())
	}
	return safefs.Reset{From: r.From, To: r.To, Skip: r.Skip, KeepTimes: r.KeepTimes, Except: except}
}

func planReset(ctx context.Context, r Reset) (plan safefs.Plan, err error) {
	reset := r.reset()
	if r.Partial {
		if reset.Except, err = allBut(r.Only); err != nil {
			return plan, err
		}
	}
	return reset.Plan(ctx)
}

func allBut(paths snapshot.Paths) (func(safefs.Entry) bool, error) {
	const mostPaths = 500_000
	within := map[string]bool{}
	for name := range paths {
		for ; !within[name]; name = path.Dir(name) {
			within[name] = true
		}
		if len(within) > mostPaths {
			return nil, fmt.Errorf("an update may change at most %d files and folders", mostPaths)
		}
	}
	return func(entry safefs.Entry) bool {
		for dir := path.Dir(entry.Path); dir != "."; dir = path.Dir(dir) {
			if paths[dir] {
				return false
			}
		}
		return !within[entry.Path]
	}, nil
}

// PlannedReset is a reset with its plan.
type PlannedReset struct {
	Reset
	Plan safefs.Plan
}

func applyReset(ctx context.Context, in PlannedReset) ([]string, error) {
	return in.reset().Apply(ctx, in.Plan)
}

func copyFolder(ctx context.Context, r Reset) (None, error) {
	if !safefs.Exists(r.From) {
		return None{}, nil
	}
	return None{}, errors.Join(safefs.Dir(r.To).Make(0o700), r.reset().Do(ctx))
}
