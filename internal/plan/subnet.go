package plan

import (
	"context"
	"net/netip"
	"slices"

	"foundry/internal/backend"
	"foundry/internal/record"
	"foundry/network"
)

// FreeSubnet picks a subnet, preferably the one that the sandbox had. engine may be nil.
func FreeSubnet(
	ctx context.Context, box *record.Sandbox, engine backend.Backend, refused []netip.Prefix,
) (netip.Prefix, error) {
	taken, err := network.HostRoutes()
	if err != nil {
		return netip.Prefix{}, err
	}
	if lister, ok := engine.(backend.SubnetLister); ok {
		used, err := lister.Subnets(ctx)
		if err != nil {
			return netip.Prefix{}, err
		}
		taken = append(taken, used...)
	}
	taken = append(taken, refused...)
	if box.Subnet.IsValid() && !slices.ContainsFunc(taken, box.Subnet.Overlaps) {
		return box.Subnet, nil
	}
	return network.FreeSubnet(box.Settings.Pool, taken)
}
