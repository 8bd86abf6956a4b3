package kube

import (
	"context"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/progress"
)

// ImageID takes an image's name for its id, since the nodes pull it. They can't have one that foundry has built.
func (c *Cluster) ImageID(_ context.Context, name string) (string, error) {
	if strings.HasPrefix(name, backend.ImageRepository+":") {
		return "", nil
	}
	return name, nil
}

// ImageConfig knows only the platform.
func (c *Cluster) ImageConfig(context.Context, string) (backend.ImageConfig, error) {
	return backend.ImageConfig{Platform: "linux/" + c.at.Cluster.Arch}, nil
}

// Pull leaves that to the nodes.
func (c *Cluster) Pull(context.Context, backend.Pull, progress.Reporter) error { return nil }

// Build refuses.
func (c *Cluster) Build(context.Context, backend.Build, progress.Reporter) error {
	return troublef("a cluster can't build an image").Hint("name one in a registry with --image")
}

// UnusedImages finds none.
func (c *Cluster) UnusedImages(context.Context, string, []string) ([]backend.Resource, error) {
	return nil, nil
}
