package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/compose-spec/compose-go/v2/types"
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
		if err := cmp.Or(err, facts.Check(*spec.Main)); err != nil {
			return err
		}
	}
	project := projectOf(spec)
	if spec.Subnet.IsValid() {
		if err := d.createNetwork(ctx, project, spec.Accept); err != nil {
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
	containers := slices.Clone(spec.Services)
	if spec.Main != nil {
		containers = append(containers, backend.Service{Container: *spec.Main})
	}
	for _, wanted := range containers {
		err := d.createService(ctx, project, project.Services[wanted.Name], wanted.Accept)
		if err != nil && !isNameTaken(err) {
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

func (d *Docker) createNetwork(ctx context.Context, project *types.Project, accepted []backend.Weakness) error {
	config := project.Networks[networkKey]
	labels, subnet := maps.Clone(config.Labels), config.Ipam.Config[0].Subnet
	labels[composeProject], labels[composeNetwork] = project.Name, networkKey
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	options := network.CreateOptions{
		Driver:     config.Driver,
		Internal:   config.Internal,
		EnableIPv6: config.EnableIPv6,
		Options:    config.DriverOpts,
		IPAM:       &network.IPAM{Config: []network.IPAMConfig{{Subnet: subnet}}},
		Labels:     labels,
	}
	var created network.CreateResponse
	var err error
	if d.podman {
		err = d.createPodmanNetwork(ctx, config.Name, options)
	} else {
		created, err = d.api.NetworkCreate(ctx, config.Name, options)
	}
	if refused := d.messages.warned(accepted, created.Warning); refused != nil {
		made := backend.Resource{Kind: backend.KindNetwork, ID: backend.ID(created.ID), Name: config.Name}
		return errors.Join(refused, d.Remove(ctx, made))
	}
	// Only the words tell this refusal from others.
	if says(err, "overlap") || says(err, "is already used on the host or by another config") {
		return fmt.Errorf("%w: %w", backend.ErrSubnetTaken, engineReason{err})
	}
	if isNameTaken(err) {
		found, unseen := d.api.NetworkInspect(ctx, config.Name, network.InspectOptions{})
		if pools := found.IPAM.Config; unseen == nil && found.Internal && len(pools) == 1 && pools[0].Subnet == subnet {
			return nil
		}
	}
	return d.messages.failure("create the network", err)
}

func (d *Docker) createService(
	ctx context.Context, project *types.Project, service types.ServiceConfig, accepted []backend.Weakness,
) error {
	defer timing.Step(ctx, "create a container")()
	request, err := convert(service)
	if err == nil {
		err = request.joinProject(project, service)
	}
	if err == nil {
		_, err = d.create(ctx, request, service.ContainerName, accepted)
	}
	return err
}

// create leaves no container that is weaker than it should be.
func (d *Docker) create(
	ctx context.Context, request containerRequest, name string, accepted []backend.Weakness,
) (backend.ID, error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	facts, err := d.Facts(ctx)
	if err != nil {
		return "", err
	}
	if request.host.Memory > 0 && !facts.LimitsSwap {
		request.host.MemorySwap = -1 // Facts.Check has had its say
	}
	if d.podman {
		request.forPodman()
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	created, err := d.api.ContainerCreate(ctx, &request.config, &request.host, &request.network, request.platform, name)
	if err != nil {
		return "", d.messages.mountFailure("create the container", err)
	}
	made := backend.Resource{Kind: backend.KindContainer, ID: backend.ID(created.ID), Name: cmp.Or(name, created.ID)}
	if err := d.readBack(ctx, created, request, accepted); err != nil {
		return "", errors.Join(err, d.Remove(ctx, made))
	}
	return made.ID, nil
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
