package backend

import (
	"context"

	"foundry/internal/progress"
)

// ImageRepository is the name that foundry's own images are tagged under.
const ImageRepository = "foundry-sandbox"

// ImageStore is a back end that keeps images.
type ImageStore interface {
	// ImageID returns the id of an image that it has, or "".
	ImageID(ctx context.Context, name string) (string, error)
	// ImageConfig looks into an image that it has.
	ImageConfig(ctx context.Context, name string) (ImageConfig, error)
	// Pull fetches an image that needs no login.
	Pull(ctx context.Context, name string, report progress.Reporter) error
}

// ImageConfig is what an image says of its containers.
type ImageConfig struct {
	Env     map[string]string
	Volumes []string
	// Ports are the exposed TCP ports.
	Ports []uint16
}

// Builder is an ImageStore that builds images too.
type Builder interface {
	ImageStore
	Build(ctx context.Context, request Build, report progress.Reporter) error
	// UnusedImages lists the images that a home built, and that neither a container
	// nor a kept id needs, in an order in which they can be removed.
	UnusedImages(ctx context.Context, home string, kept []string) ([]Resource, error)
}

// Build is a request to build an image.
type Build struct {
	Tag     string
	Context []byte // a tar file with a Dockerfile at its top
	Network string
	Home    string // the id of the foundry home that may prune the image
	NoCache bool
	// Dockerfile, if set, is its name in the context.
	Dockerfile string
	Target     string
	Args       map[string]string
}
