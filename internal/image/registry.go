package image

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/image/oci"
	"foundry/internal/safefs"
	"foundry/state"
)

// Registry stands in for the image store of a cluster, whose nodes pull for themselves. An image's id is its name
// with a digest. The store has the images whose config the home has fetched, and those that foundry has pushed.
type Registry struct {
	// Prefix is where foundry's own images go, or "".
	Prefix string
	// Arch is the nodes' CPU.
	Arch string
	Home state.Home
	User oci.User
	// Builder opens the engine that builds for the cluster.
	Builder func(context.Context) (backend.Backend, error)
}

const storedConfigVersion = 1

type storedConfig struct {
	Version int                 `json:"version"`
	Config  backend.ImageConfig `json:"config"`
}

func (r *Registry) configFile(id string) string {
	return r.Home.Cache("image-configs", backend.ImageDigest(id)+"-"+r.Arch+".json")
}

func (r *Registry) platform() v1.Platform { return v1.Platform{OS: "linux", Architecture: r.Arch} }

// ImageID asks a registry only for foundry's own images. Any other tag may have moved, and so counts as missing.
func (r *Registry) ImageID(ctx context.Context, name string) (string, error) {
	switch {
	case backend.IsPinned(name):
		// A file that can't be read counts as missing, since it can be made again.
		if _, err := r.ImageConfig(ctx, name); err == nil {
			return name, nil
		}
	case r.Prefix != "" && strings.HasPrefix(name, backend.ImageRepository+":"):
		id, err := r.lookUp(ctx, r.User, r.Prefix+"/"+name)
		return id, fault.OnlyIf(!errors.Is(err, oci.ErrNoImage), err)
	}
	return "", nil
}

// ImageConfig implements backend.ImageStore.
func (r *Registry) ImageConfig(_ context.Context, id string) (backend.ImageConfig, error) {
	stored, err := state.ReadJSON[storedConfig](r.configFile(id), storedConfigVersion)
	return stored.Config, err
}

// find is a pull, which needs only the image's digest and its config.
func (r *Registry) find(ctx context.Context, request Request) (Image, error) {
	user := r.User
	user.Anonymous = !request.AsUser
	id, err := r.lookUp(ctx, user, request.Name)
	if err != nil && user.Anonymous && r.User.HasAccess(request.Name) {
		err = fault.New(CodeUnavailable, "%w", err).Hint(untrustedHint)
	}
	return Image{Name: request.Name, ID: id, Ref: id}, err
}

func (r *Registry) lookUp(ctx context.Context, user oci.User, name string) (string, error) {
	id, err := user.Resolve(ctx, name)
	if err != nil {
		return "", unfound(ctx, name, err)
	}
	if known, err := r.ImageID(ctx, id); known != "" || err != nil {
		return known, err
	}
	found, err := user.Config(ctx, id, r.platform())
	if err != nil {
		return "", unfound(ctx, name, err)
	}
	if err := errors.Join(r.Home.Create(), safefs.Dir(filepath.Dir(r.configFile(id))).Make(0o700)); err != nil {
		return "", err
	}
	return id, state.WriteJSON(r.configFile(id), storedConfig{storedConfigVersion, configOf(found)})
}

func unfound(ctx context.Context, name string, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fault.New(CodeUnavailable, "look up the image %s: %w", name, err).
		Hint("a cluster takes its images from a registry, which this machine has to reach too: " +
			"check the name, push the image, or run `docker login`")
}

func configOf(file *v1.ConfigFile) backend.ImageConfig {
	found := file.Config
	config := backend.ImageConfig{
		Env: map[string]string{}, Volumes: slices.Sorted(maps.Keys(found.Volumes)),
		Platform: file.OS + "/" + file.Architecture, User: found.User, Labels: found.Labels,
	}
	for _, pair := range found.Env {
		name, value, _ := strings.Cut(pair, "=")
		config.Env[name] = value
	}
	for _, exposed := range slices.Sorted(maps.Keys(found.ExposedPorts)) {
		if port, err := strconv.ParseUint(strings.TrimSuffix(exposed, "/tcp"), 10, 16); err == nil {
			config.Ports = append(config.Ports, uint16(port))
		}
	}
	return config
}

// Publish has create make an image of foundry's in the builder's store, and pushes that. It returns the image's id.
func (s Store) Publish(ctx context.Context, r *Registry, tag string, create func(builder Store) error) (string, error) {
	if r.Prefix == "" {
		return "", fault.New(CodeUnavailable, "a cluster gets an image that foundry builds only from a registry, "+
			"and kubernetes.registry names none").
			Hint("set that to one that you can push to, or choose a ready image with --image")
	}
	engine, err := r.Builder(ctx)
	if err != nil && ctx.Err() == nil {
		return "", fault.New(CodeUnavailable, "%s lacks %s, and it takes Docker to build that: %w", r.Prefix, tag, err).
			Hint("start Docker for this one command, or choose a ready image with --image")
	} else if err != nil {
		return "", err
	}
	pusher, err := backend.As[backend.Pusher](engine)
	if err != nil {
		return "", err
	}
	s.Backend = pusher
	if err := create(s); err != nil {
		return "", err
	}
	name := r.Prefix + "/" + tag
	s.Report.Step("Pushing %s", name)
	if err := pusher.Push(ctx, tag, name, r.User.Login(ctx, name), s.Report); fault.CodeOf(err) == backend.CodeRefused {
		return "", fault.New(CodeUnavailable, "%w", err).Hint("check kubernetes.registry, and run `docker login`")
	} else if err != nil {
		return "", err
	}
	return r.lookUp(ctx, r.User, name)
}
