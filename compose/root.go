package compose

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/network"

	"foundry/internal/backend"
	"foundry/internal/timing"
)

// The labels of an opened image: the id of its base, and the home that made it.
const (
	labelOpenedFrom = "dev.foundry.opened.from"
	labelOpenedBy   = "dev.foundry.opened.by"
)

// Commit makes an image without a build, which would run the base's ONBUILD commands.
func (i *images) Commit(ctx context.Context, helper backend.ID, opened backend.OpenedImage) error {
	// It would inherit the helper's owner, and the home that built the base.
	labels := labelsOf(backend.Owner{})
	labels[labelImage], labels[labelOpenedFrom], labels[labelOpenedBy] = "", opened.Base, opened.Home
	// Podman takes labels only in this form.
	change := "LABEL"
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		change += fmt.Sprintf(" %s=%q", name, labels[name])
	}
	options := container.CommitOptions{Reference: opened.Name, Changes: []string{change}, Config: &container.Config{}}
	_, err := i.api.ContainerCommit(withLimits(ctx, imageLimits), string(helper), options)
	return i.messages.failure("store the image "+opened.Name, err)
}

// UnusedOpenedImages also lists one that has lost its name to a twin, which another home made at the same time.
func (i *images) UnusedOpenedImages(
	ctx context.Context, home string, kept, leaving []string,
) (unused []backend.Resource, _ error) {
	labelled := filters.NewArgs(filters.Arg("label", labelOpenedBy+"="+home))
	opened, err := i.api.ImageList(ctx, image.ListOptions{Filters: labelled})
	if err != nil || len(opened) == 0 {
		return nil, i.messages.failure("list images", err)
	}
	containers, err := i.api.ContainerList(ctx, container.ListOptions{All: true})
	if err != nil {
		return nil, i.messages.failure("list containers", err)
	}
	for _, found := range opened {
		tags := shortTags(found.RepoTags)
		if slices.ContainsFunc(tags, func(tag string) bool { return !strings.HasPrefix(tag, backend.OpenedPrefix) }) ||
			slices.ContainsFunc(containers, func(c container.Summary) bool { return c.ImageID == found.ID }) {
			continue
		}
		id := found.Labels[labelOpenedFrom]
		base, err := i.api.ImageInspect(ctx, id)
		if unlessGone(err) != nil {
			return nil, i.messages.failure("look for the image "+id, err)
		}
		needed := len(base.RepoTags)+len(base.RepoDigests) > 0 || slices.Contains(kept, id)
		if len(tags) == 0 || !needed || slices.Contains(leaving, id) {
			name := append(tags, found.ID)[0]
			unused = append(unused, backend.Resource{Kind: backend.KindImage, ID: backend.ID(found.ID), Name: name})
		}
	}
	return unused, nil
}

// CloseTop unpacks an archive that holds nothing but that folder.
func (d *Docker) CloseTop(ctx context.Context, id backend.ID, owner int) error {
	defer timing.Step(ctx, "close the top folder")()
	if d.podman {
		// Podman gives the folder back to root as it mounts it. After this, a start mounts nothing.
		if err := d.initContainer(ctx, id); err != nil {
			return d.messages.mountFailure("prepare the container", err)
		}
	}
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	// The engine skips an entry that is called ".".
	top := &tar.Header{
		Typeflag: tar.TypeDir, Name: "/", Mode: backend.ClosedTop, Uid: owner, Gid: owner, ModTime: time.Now(),
	}
	if err := errors.Join(archive.WriteHeader(top), archive.Close()); err != nil {
		return err
	}
	err := d.api.CopyToContainer(ctx, string(id), "/", &content, container.CopyToContainerOptions{})
	return d.messages.mountFailure("close the container's top folder", err)
}

// FileMode looks at a file of a container, which need not run.
func (d *Docker) FileMode(ctx context.Context, id backend.ID, path string) (fs.FileMode, error) {
	stat, err := d.api.ContainerStatPath(ctx, string(id), path)
	if cerrdefs.IsNotFound(err) {
		err = fs.ErrNotExist // the answer has no text, and the client's own speaks of API versions
	}
	return stat.Mode, d.messages.failure("look at the container's "+path, err)
}

// Reconnect first has the container forget the earlier network, which it knows by id.
func (d *Docker) Reconnect(ctx context.Context, spec backend.Spec) error {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	id := string(backend.ContainerID(spec.Name, spec.Main.Name))
	place := &network.EndpointSettings{Aliases: append([]string{spec.Main.Name}, spec.Main.Aliases...)}
	if address := spec.Main.Address; address.IsValid() {
		found, err := d.api.ContainerInspect(ctx, id)
		if err == nil && !slices.Contains(found.HostConfig.ExtraHosts, spec.Main.Name+":"+address.String()) {
			err = errors.New("its /etc/hosts has the addresses of its former subnet")
		}
		if err != nil {
			return d.messages.failure("reconnect the container", err)
		}
		place.IPAMConfig = &network.EndpointIPAMConfig{IPv4Address: address.String()}
	}
	// This fails after an attempt that was cut short, and any other cause fails the next call too.
	forgotten := d.api.NetworkDisconnect(ctx, spec.Name, id, true)
	if err := d.api.NetworkConnect(ctx, spec.Name, id, place); err != nil {
		return d.messages.failure("reconnect the container", errors.Join(err, forgotten))
	}
	return nil
}
