package gatewayd

import (
	"context"
	"errors"
	"path/filepath"

	"foundry/network/gateway"
	"foundry/state"
)

const usageVersion = 1

// Activity is what a sandbox has used and been refused. It outlives the gateway, but for Waiting.
type Activity struct {
	Usage gateway.Usage `json:"usage"`
	// Refusals are by host, newest first. Their hosts come from the sandbox.
	Refusals []gateway.Refusal `json:"refusals"`
	// Waiting has the allow rules that requests are held for.
	Waiting []string `json:"waiting,omitempty"`
}

type storedUsage struct {
	Version int `json:"version"`
	Activity
}

// ReadActivity asks the gateway, or reads what it last saved if none runs.
func ReadActivity(ctx context.Context, dir string) (Activity, error) {
	status, err := ReadStatus(ctx, dir)
	if errors.Is(err, ErrNotRunning) {
		return readUsage(dir)
	}
	return status.Activity, err
}

func readUsage(dir string) (Activity, error) {
	stored, err := state.ReadJSONOr(filepath.Join(dir, UsageFile), usageVersion, storedUsage{})
	return stored.Activity, err
}

func (d *daemon) activity() Activity {
	return Activity{Usage: d.server.Usage(), Refusals: d.server.Refusals()}
}

func (d *daemon) changed() {
	select {
	case d.dirty <- struct{}{}:
	default:
	}
}

func (d *daemon) saveUsage() {
	if !d.ownsFolder() {
		return
	}
	if err := state.WriteJSON(d.path(UsageFile), storedUsage{usageVersion, d.activity()}); err != nil {
		d.log.Printf("save the counters: %v", err)
	}
}
