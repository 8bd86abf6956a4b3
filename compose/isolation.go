package compose

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/network"

	"foundry/internal/backend"
)

// Boot goes by what a start makes anew: Docker's default network, or the socket of Podman, which has no daemon.
func (d *Docker) Boot(ctx context.Context) (string, error) {
	if !d.podman {
		found, err := d.api.NetworkInspect(ctx, network.NetworkBridge, network.InspectOptions{})
		return found.ID, d.messages.failure("look at the default network", unlessGone(err))
	}
	path, isLocal := strings.CutPrefix(d.messages.endpoint.Host, "unix://")
	if !isLocal {
		return "", nil
	}
	socket, err := os.Stat(path)
	if err != nil {
		return "", d.messages.unreachable(err)
	}
	return socket.ModTime().UTC().String(), nil
}

// EmptyImage imports an archive that has one empty folder.
func (i *images) EmptyImage(ctx context.Context) (string, error) {
	const name = backend.ImageRepository + ":empty"
	if id, err := i.ImageID(ctx, name); id != "" || err != nil {
		return name, err
	}
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	folder := &tar.Header{Typeflag: tar.TypeDir, Name: "etc/", Mode: 0o755}
	if err := errors.Join(archive.WriteHeader(folder), archive.Close()); err != nil {
		return "", err
	}
	source := image.ImportSource{Source: &content, SourceName: "-"}
	messages, err := i.api.ImageImport(withLimits(ctx, imageLimits), source, name, image.ImportOptions{})
	if err == nil {
		err = follow(messages, nil)
	}
	return name, i.messages.failure("make the image "+name, err)
}
