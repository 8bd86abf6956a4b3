package sandbox

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"foundry/compose"
	"foundry/internal/fault"
	"foundry/internal/timing"
	"foundry/network"
	"foundry/state"
)

// freeSubnet picks a subnet, preferably the one that the sandbox had. engine may be nil.
func (b *Sandbox) freeSubnet(ctx context.Context, engine *compose.Engine, refused []netip.Prefix) (netip.Prefix, error) {
	taken, err := network.HostRoutes()
	if err != nil {
		return netip.Prefix{}, err
	}
	if engine != nil {
		docker, err := engine.Subnets(ctx)
		if err != nil {
			return netip.Prefix{}, err
		}
		taken = append(taken, docker...)
	}
	taken = append(taken, refused...)
	if b.Subnet.IsValid() && !slices.ContainsFunc(taken, b.Subnet.Overlaps) {
		return b.Subnet, nil
	}
	return network.FreeSubnet(b.Settings.Pool, taken)
}

// createNetwork gives the sandbox a subnet. The lock orders this home's
// sandboxes; against another home or tool, only Docker's refusal tells.
func (b *Sandbox) createNetwork(ctx context.Context, engine *compose.Engine) (err error) {
	defer timing.Step(ctx, "create the network")()
	const mostRefusals = 64
	lock, err := state.Acquire(ctx, b.manager.Home.Lock("subnet", "pool"), b.manager.Report.Waiting("other sandboxes to get their subnets"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	for refused := []netip.Prefix(nil); ; refused = append(refused, b.Subnet) {
		if b.Subnet, err = b.freeSubnet(ctx, engine, refused); err != nil {
			return err
		}
		err = engine.CreateNetwork(ctx, compose.NewProject(b.projectName(), b.Path(composeFile), b.Owner(), b.Subnet))
		if !errors.Is(err, compose.ErrSubnetTaken) || len(refused) == mostRefusals {
			return err
		}
	}
}

// checkIsolation doesn't take the engine's word for it: an engine accepts
// options that it doesn't know, and ignores them.
func (b *Sandbox) checkIsolation() error {
	reachable, err := network.HostIsOn(b.Subnet)
	if err == nil && reachable {
		return fault.New(fault.Engine, "this machine has an address in %s, so the sandbox could reach its services", b.Subnet).
			Hint("use Docker Engine 20.10 or later, which honours the bridge option inhibit_ipv4")
	}
	return err
}
