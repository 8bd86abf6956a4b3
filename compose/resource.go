package compose

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"
	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/volume"
	"github.com/docker/docker/client"

	"foundry/internal/backend"
	"foundry/internal/timing"
)

// List makes one call for each kind.
func (d *Docker) List(ctx context.Context, owner backend.Owner, kinds ...backend.Kind) ([]backend.Resource, error) {
	var all []backend.Resource
	for _, kind := range kinds {
		found, err := listKind(ctx, d.api, kind, filterOf(owner))
		if err != nil {
			return nil, d.messages.failure("list "+string(kind)+"s", err)
		}
		all = append(all, found...)
	}
	return slices.DeleteFunc(all, func(found backend.Resource) bool { return !owner.Owns(found.Owner) }), nil
}

func listKind(
	ctx context.Context, api *client.Client, kind backend.Kind, filter filters.Args,
) (all []backend.Resource, err error) {
	add := func(id, name string, labels map[string]string, status backend.Status) {
		owner := backend.Owner{Home: labels[labelHome], ID: labels[labelID], Name: labels[labelName]}
		all = append(all, backend.Resource{Kind: kind, ID: backend.ID(id), Name: name, Owner: owner, Status: status})
	}
	switch kind {
	case backend.KindContainer:
		found, err := api.ContainerList(ctx, container.ListOptions{All: true, Filters: filter})
		for _, c := range found {
			add(c.ID, strings.TrimPrefix(append(c.Names, c.ID)[0], "/"), c.Labels, statusOf(c.State))
		}
		return all, err
	case backend.KindNetwork:
		found, err := api.NetworkList(ctx, network.ListOptions{Filters: filter})
		for _, n := range found {
			add(n.ID, n.Name, n.Labels, backend.Status{})
		}
		return all, err
	case backend.KindVolume:
		found, err := api.VolumeList(ctx, volume.ListOptions{Filters: filter})
		for _, v := range found.Volumes {
			add(v.Name, v.Name, v.Labels, backend.Status{})
		}
		return all, err
	}
	return nil, cerrdefs.ErrNotImplemented
}

// Remove removes one resource, even after Ctrl-C.
func (d *Docker) Remove(ctx context.Context, resource backend.Resource) (err error) {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	switch id := string(resource.ID); resource.Kind {
	case backend.KindContainer:
		err = removeContainer(ctx, d.api, id)
	case backend.KindNetwork:
		if err = d.checkUnused(ctx, resource); err != nil {
			break
		}
		if err = d.api.NetworkRemove(ctx, id); err != nil {
			// A killed foundry's request may have removed it meanwhile.
			if _, again := d.api.NetworkInspect(ctx, id, network.InspectOptions{}); cerrdefs.IsNotFound(again) {
				err = nil
			}
		}
	case backend.KindVolume:
		err = d.api.VolumeRemove(ctx, id, true)
	case backend.KindImage:
		// The base of an opened image may be the user's.
		withBases := !strings.HasPrefix(resource.Name, backend.OpenedPrefix)
		_, err = d.api.ImageRemove(ctx, id, image.RemoveOptions{PruneChildren: withBases})
	}
	return d.messages.failure("remove the "+string(resource.Kind)+" "+resource.Name, unlessGone(err))
}

func removeContainer(ctx context.Context, api *client.Client, id string) error {
	for {
		err := api.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
		// A forced removal conflicts only with another that is under way, or on Podman with the container's own end.
		if !cerrdefs.IsConflict(err) && !says(err, podmanWrongState) || timing.Sleep(ctx, 50*time.Millisecond) != nil {
			return err
		}
	}
}

// The labels that cleanup goes by.
const (
	labelHome = "dev.foundry.home"
	labelID   = "dev.foundry.id"
	labelName = "dev.foundry.name"
	// labelImage marks an image that foundry built, with the home that built it.
	// It is not labelHome, since containers inherit their image's labels.
	labelImage = "dev.foundry.image"
	// labelBase is the id of the image that one was built on, since BuildKit gives an image no parent.
	labelBase = "dev.foundry.base"
)

// The labels by which `docker compose` knows its own.
const (
	composeProject = "com.docker.compose.project"
	composeService = "com.docker.compose.service"
	composeNetwork = "com.docker.compose.network"
	composeVolume  = "com.docker.compose.volume"
	composeOneOff  = "com.docker.compose.oneoff"
	composeHash    = "com.docker.compose.config-hash"
	composeNumber  = "com.docker.compose.container-number"
	composeDir     = "com.docker.compose.project.working_dir"
	composeFiles   = "com.docker.compose.project.config_files"
)

func labelsOf(owner backend.Owner) types.Labels {
	return types.Labels{labelHome: owner.Home, labelID: owner.ID, labelName: owner.Name}
}

// filterOf narrows a listing as far as the engine can. It has no "or", so Owner.Owns does the rest.
func filterOf(owner backend.Owner) filters.Args {
	label := labelHome + "=" + owner.Home
	if owner.Anyone || owner.ID == "" && owner.FormerHome != "" {
		label = labelHome
	} else if owner.ID != "" {
		label = labelID + "=" + owner.ID
	}
	return filters.NewArgs(filters.Arg("label", label))
}
