package compose

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/docker/docker/api/types/network"
)

// ErrSubnetTaken says that another network got the subnet first.
var ErrSubnetTaken = errors.New("the subnet is taken")

// Subnets lists the address ranges of all the engine's networks.
func (e *Engine) Subnets(ctx context.Context) ([]netip.Prefix, error) {
	networks, err := e.api.NetworkList(ctx, network.ListOptions{})
	if err != nil {
		return nil, e.failure("list networks", err)
	}
	var subnets []netip.Prefix
	for _, n := range networks {
		for _, pool := range n.IPAM.Config {
			if subnet, err := netip.ParsePrefix(pool.Subnet); err == nil {
				subnets = append(subnets, subnet)
			}
		}
	}
	return subnets, nil
}

// CreateNetwork makes the project's network.
func (e *Engine) CreateNetwork(ctx context.Context, project *types.Project) error {
	config := project.Networks[Network]
	labels := maps.Clone(config.Labels)
	labels[composeProject], labels[composeNetwork] = project.Name, Network
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	created, err := e.api.NetworkCreate(ctx, config.Name, network.CreateOptions{
		Driver:     config.Driver,
		Internal:   config.Internal,
		EnableIPv6: config.EnableIPv6,
		Options:    config.DriverOpts,
		IPAM:       &network.IPAM{Config: []network.IPAMConfig{{Subnet: config.Ipam.Config[0].Subnet}}},
		Labels:     labels,
	})
	e.passOn(created.Warning)
	// The status of this refusal differs between engines; the word doesn't.
	if err != nil && strings.Contains(err.Error(), "overlap") {
		return fmt.Errorf("%w: %w", ErrSubnetTaken, engineReason{err})
	}
	return e.failure("create the network", err)
}
