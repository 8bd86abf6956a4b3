package sandbox

import (
	"context"
	"errors"
	"net/netip"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/timing"
	"foundry/network"
	"foundry/state"
)

// createNetwork gives the sandbox a subnet. The lock orders this home's
// sandboxes; against another home or tool, only Docker's refusal tells.
func createNetwork(ctx context.Context, box *record.Sandbox, engine backend.Backend) (err error) {
	defer timing.Step(ctx, "create the network")()
	const mostRefusals = 64
	lock, err := state.Acquire(ctx, box.Host.Home.Lock("subnet", "pool"), box.Host.Report.Waiting("other sandboxes to get their subnets"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	for refused := []netip.Prefix(nil); ; refused = append(refused, box.Subnet) {
		if box.Subnet, err = plan.FreeSubnet(ctx, box, engine, refused); err != nil {
			return err
		}
		spec := plan.EmptySpec(box)
		spec.Subnet = box.Subnet
		err = engine.Apply(ctx, spec)
		if !errors.Is(err, backend.ErrSubnetTaken) || len(refused) == mostRefusals {
			return err
		}
	}
}

// checkIsolation doesn't take the engine's word for it: an engine accepts
// options that it doesn't know, and ignores them.
func checkIsolation(box *record.Sandbox) error {
	reachable, err := network.HostIsOn(box.Subnet)
	if err == nil && reachable {
		return fault.New(fault.Engine, "this machine has an address in %s, so the sandbox could reach its services", box.Subnet).
			Hint("use Docker Engine 20.10 or later, which honours the bridge option inhibit_ipv4")
	}
	return err
}
