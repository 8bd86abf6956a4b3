package compose

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/volume"
)

// Kind is a kind of Docker resource.
type Kind string

// The kinds, in the order in which they can be removed.
const (
	KindContainer Kind = "container"
	KindNetwork   Kind = "network"
	KindVolume    Kind = "volume"
	KindImage     Kind = "image"
)

// Resource is something in the engine that carries foundry's labels.
type Resource struct {
	Kind  Kind
	ID    string
	Name  string
	Owner Owner
	// Condition is set for a container, less OutOfMemory.
	Condition Condition
	Created   time.Time
}

// Containers lists the owner's containers in one call.
func (e *Engine) Containers(ctx context.Context, owner Owner) ([]Resource, error) {
	found, err := e.containers(ctx, owner.filter())
	return owner.own(found), err
}

// AllContainers lists the containers of every foundry home in one call.
func (e *Engine) AllContainers(ctx context.Context) ([]Resource, error) {
	return e.containers(ctx, filters.NewArgs(filters.Arg("label", labelID)))
}

func (e *Engine) containers(ctx context.Context, filter filters.Args) ([]Resource, error) {
	found, err := e.api.ContainerList(ctx, container.ListOptions{All: true, Filters: filter})
	var resources []Resource
	for _, c := range found {
		resource := Resource{Kind: KindContainer, ID: c.ID, Name: c.ID, Owner: ownerOf(c.Labels), Created: time.Unix(c.Created, 0)}
		if len(c.Names) > 0 {
			resource.Name = strings.TrimPrefix(c.Names[0], "/")
		}
		paused := c.State == container.StatePaused
		resource.Condition = Condition{Exists: c.State != container.StateDead, Running: paused || c.State == container.StateRunning, Paused: paused}
		resources = append(resources, resource)
	}
	return resources, e.failure("list containers", err)
}

// Networks lists the owner's networks.
func (e *Engine) Networks(ctx context.Context, owner Owner) ([]Resource, error) {
	found, err := e.api.NetworkList(ctx, network.ListOptions{Filters: owner.filter()})
	var resources []Resource
	for _, n := range found {
		resources = append(resources, Resource{Kind: KindNetwork, ID: n.ID, Name: n.Name, Owner: ownerOf(n.Labels)})
	}
	return owner.own(resources), e.failure("list networks", err)
}

// Resources lists the owner's containers, networks and volumes, in that order.
func (e *Engine) Resources(ctx context.Context, owner Owner) ([]Resource, error) {
	containers, err := e.Containers(ctx, owner)
	if err != nil {
		return nil, err
	}
	networks, err := e.Networks(ctx, owner)
	if err != nil {
		return nil, err
	}
	volumes, err := e.api.VolumeList(ctx, volume.ListOptions{Filters: owner.filter()})
	resources := slices.Concat(containers, networks)
	for _, v := range volumes.Volumes {
		resources = append(resources, Resource{Kind: KindVolume, ID: v.Name, Name: v.Name, Owner: ownerOf(v.Labels)})
	}
	return owner.own(resources), e.failure("list volumes", err)
}

// Down removes all that the owner has.
func (e *Engine) Down(ctx context.Context, owner Owner) error {
	resources, err := e.Resources(ctx, owner)
	for _, resource := range resources {
		err = errors.Join(err, e.Remove(ctx, resource))
	}
	return err
}

// Remove removes one resource. One that is gone already is no error.
func (e *Engine) Remove(ctx context.Context, resource Resource) error {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	var err error
	switch resource.Kind {
	case KindContainer:
		err = e.removeContainer(ctx, resource.ID)
	case KindNetwork:
		if err = e.api.NetworkRemove(ctx, resource.ID); err != nil {
			// A killed foundry's request may have removed it meanwhile.
			if _, again := e.api.NetworkInspect(ctx, resource.ID, network.InspectOptions{}); IsGone(again) {
				err = nil
			}
		}
	case KindVolume:
		err = e.api.VolumeRemove(ctx, resource.ID, true)
	case KindImage:
		_, err = e.api.ImageRemove(ctx, resource.ID, image.RemoveOptions{PruneChildren: true})
	}
	if IsGone(err) {
		return nil
	}
	return e.failure("remove the "+string(resource.Kind)+" "+resource.Name, err)
}

func (e *Engine) removeContainer(ctx context.Context, id string) error {
	for {
		err := e.api.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
		// A forced removal conflicts only with another that is under way.
		if !cerrdefs.IsConflict(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(50 * time.Millisecond):
		}
	}
}
