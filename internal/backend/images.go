package backend

import (
	"context"
	"io"
	"strings"

	"foundry/credentials"
	"foundry/internal/progress"
)

// ImageRepository is the name that foundry's own images are tagged under.
const ImageRepository = "foundry-sandbox"

// IsPinned reports whether an image's name has a digest, as its id has on a cluster.
func IsPinned(name string) bool { return strings.Contains(name, "@sha256:") }

// ImageDigest is the part of an image's id that may name a file.
func ImageDigest(id string) string { return id[strings.LastIndexByte(id, ':')+1:] }

// ImageStore is a back end that keeps images.
type ImageStore interface {
	// ImageID returns the id of an image that it has, or "".
	ImageID(ctx context.Context, name string) (string, error)
	// ImageConfig looks into an image that it has.
	ImageConfig(ctx context.Context, name string) (ImageConfig, error)
}

// Pull is a request to fetch an image.
type Pull struct {
	Name string
	// Platform is OS/CPU[/VARIANT], or "" for the back end's own.
	Platform string
	// Login is zero to pull as nobody.
	Login Login
}

// Login is the user's account at one registry.
type Login struct {
	Username                               string
	Password, IdentityToken, RegistryToken credentials.Secret
}

// Loader is an ImageStore that takes images which the host has fetched.
type Loader interface {
	// Load reads an archive such as `docker save` writes.
	Load(ctx context.Context, archive io.Reader, report progress.Reporter) error
}

// ImageConfig is what an image says of its containers.
type ImageConfig struct {
	Env     map[string]string
	Volumes []string
	// Ports are the exposed TCP ports.
	Ports []uint16
	// Platform is OS/CPU.
	Platform string
	User     string
	Labels   map[string]string
}

// Builder is an ImageStore that fetches and builds images itself.
type Builder interface {
	ImageStore
	Pull(ctx context.Context, request Pull, report progress.Reporter) error
	Build(ctx context.Context, request Build, report progress.Reporter) error
	// UnusedImages lists the images that a home built, and that neither a container
	// nor a kept id needs, in an order in which they can be removed.
	UnusedImages(ctx context.Context, home string, kept []string) ([]Resource, error)
}

// Pusher is a Builder that can send an image that it has to a registry, under another name.
type Pusher interface {
	Builder
	Push(ctx context.Context, image, as string, login Login, report progress.Reporter) error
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
	Labels     map[string]string
	// Platform is OS/CPU[/VARIANT], or "" for the back end's own.
	Platform string
	// Base, if set, is the id of an image that the Dockerfile names as $BASE. It is kept as long as the new one.
	Base string
	// Heredocs says that the Dockerfile has some, and OwnSyntax that it names the image that is to read it.
	// A back end refuses heredocs that it can't read.
	Heredocs, OwnSyntax bool
}
