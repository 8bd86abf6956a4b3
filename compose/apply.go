package compose

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/volume"

	"foundry/internal/backend"
	"foundry/internal/timing"
)

// uninterrupted lets a change finish after Ctrl-C. Docker would finish it
// anyway, and a rollback that ran ahead of it would miss the result.
func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(context.WithoutCancel(ctx), changeLimits.silence, unanswered{changeLimits.silence})
}

// Apply asks for each part without looking first: the engine's refusal says that it exists.
func (d *Docker) Apply(ctx context.Context, spec backend.Spec) error {
	if spec.Main != nil {
		facts, err := d.Facts(ctx)
		if err := cmp.Or(err, facts.Check(spec.Main.Limits)); err != nil {
			return err
		}
	}
	project := projectOf(spec)
	if spec.Subnet.IsValid() {
		if err := d.createNetwork(ctx, project); err != nil {
			return err
		}
	}
	// Docker would make a missing volume by itself, without the labels that cleanup goes by.
	for name, config := range project.Volumes {
		labels := maps.Clone(config.Labels)
		if bool(config.External) {
			labels = labelsOf(backend.Owner{Home: spec.Owner.Home})
		} else {
			labels[composeProject], labels[composeVolume] = project.Name, name
		}
		ctx, cancel := uninterrupted(ctx)
		_, err := d.api.VolumeCreate(ctx, volume.CreateOptions{Name: name, Labels: labels})
		if cancel(); err != nil {
			return d.messages.failure("create the volume "+name, err)
		}
	}
	for _, service := range project.Services {
		if err := d.createService(ctx, project, service); err != nil && !cerrdefs.IsConflict(err) {
			return err
		}
	}
	for _, service := range spec.Services {
		if err := d.upload(ctx, backend.ContainerID(spec.Name, service.Name), service.Uploads); err != nil {
			return err
		}
	}
	return nil
}

func (d *Docker) createNetwork(ctx context.Context, project *types.Project) error {
	config := project.Networks[networkKey]
	labels, subnet := maps.Clone(config.Labels), config.Ipam.Config[0].Subnet
	labels[composeProject], labels[composeNetwork] = project.Name, networkKey
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	created, err := d.api.NetworkCreate(ctx, config.Name, network.CreateOptions{
		Driver:     config.Driver,
		Internal:   config.Internal,
		EnableIPv6: config.EnableIPv6,
		Options:    config.DriverOpts,
		IPAM:       &network.IPAM{Config: []network.IPAMConfig{{Subnet: subnet}}},
		Labels:     labels,
	})
	d.messages.warn(created.Warning)
	// The status of this refusal differs between engines; the word doesn't.
	if err != nil && strings.Contains(err.Error(), "overlap") {
		return fmt.Errorf("%w: %w", backend.ErrSubnetTaken, engineReason{err})
	}
	if cerrdefs.IsConflict(err) {
		found, unseen := d.api.NetworkInspect(ctx, config.Name, network.InspectOptions{})
		if pools := found.IPAM.Config; unseen == nil && found.Internal && len(pools) == 1 && pools[0].Subnet == subnet {
			return nil
		}
	}
	return d.messages.failure("create the network", err)
}

func (d *Docker) createService(ctx context.Context, project *types.Project, service types.ServiceConfig) error {
	defer timing.Step(ctx, "create a container")()
	request, err := convert(service)
	if err == nil {
		err = request.joinProject(project, service)
	}
	if err == nil {
		_, err = d.create(ctx, request, service.ContainerName)
	}
	return err
}

func (d *Docker) create(ctx context.Context, request containerRequest, name string) (backend.ID, error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	created, err := d.api.ContainerCreate(ctx, &request.config, &request.host, &request.network, request.platform, name)
	d.messages.warn(created.Warnings...)
	return backend.ID(created.ID), d.messages.mountFailure("create the container", err)
}

// Subnets lists the address ranges of all the engine's networks.
func (d *Docker) Subnets(ctx context.Context) (subnets []netip.Prefix, err error) {
	networks, err := d.api.NetworkList(ctx, network.ListOptions{})
	for _, n := range networks {
		for _, pool := range n.IPAM.Config {
			if subnet, err := netip.ParsePrefix(pool.Subnet); err == nil {
				subnets = append(subnets, subnet)
			}
		}
	}
	return subnets, d.messages.failure("list networks", err)
}
