package compose

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/go-connections/nat"

	"foundry/internal/backend"
	"foundry/internal/progress"
)

// images fetches, builds and lists an engine's images.
type images struct {
	*engine
	// hasBuildKit is false for an engine that asks for the classic builder. Docker 20.10 has both, and asks for none.
	hasBuildKit bool
}

// ImageID returns the id of an image that the engine has, or "".
func (i *images) ImageID(ctx context.Context, name string) (string, error) {
	found, err := i.api.ImageInspect(ctx, name)
	return found.ID, i.messages.failure("look for the image "+name, unlessGone(err))
}

// ImageConfig looks into an image that the engine has.
func (i *images) ImageConfig(ctx context.Context, name string) (backend.ImageConfig, error) {
	config := backend.ImageConfig{Env: map[string]string{}}
	found, err := i.api.ImageInspect(ctx, name)
	if err != nil || found.Config == nil {
		return config, i.messages.failure("look into the image "+name, err)
	}
	config.Env, config.Volumes = types.NewMapping(found.Config.Env), slices.Sorted(maps.Keys(found.Config.Volumes))
	config.Platform = found.Os + "/" + found.Architecture
	config.User, config.Labels = found.Config.User, found.Config.Labels
	for _, exposed := range slices.Sorted(maps.Keys(found.Config.ExposedPorts)) {
		if port := nat.Port(exposed); port.Proto() == "tcp" {
			config.Ports = append(config.Ports, uint16(port.Int()))
		}
	}
	return config, nil
}

// Pull has the engine fetch an image.
func (i *images) Pull(ctx context.Context, request backend.Pull, report progress.Reporter) (err error) {
	options := image.PullOptions{Platform: request.Platform}
	if request.Login != (backend.Login{}) {
		if options.RegistryAuth, err = encodeLogin(request.Login); err != nil {
			return err
		}
	}
	messages, err := i.api.ImagePull(withLimits(ctx, imageLimits), request.Name, options)
	if err == nil {
		err = follow(messages, report)
	}
	return i.messages.failure("pull the image "+request.Name, err)
}

func encodeLogin(login backend.Login) (string, error) {
	return registry.EncodeAuthConfig(registry.AuthConfig{
		Username: login.Username, Password: login.Password.Reveal(),
		IdentityToken: login.IdentityToken.Reveal(), RegistryToken: login.RegistryToken.Reveal(),
	})
}

// Push takes the further name off again, since prune would spare an image that has it.
func (i *images) Push(ctx context.Context, name, as string, login backend.Login, report progress.Reporter) error {
	encoded, err := encodeLogin(login)
	if err != nil {
		return err
	}
	if err := i.api.ImageTag(ctx, name, as); err != nil {
		return i.messages.failure("name the image "+as, err)
	}
	messages, err := i.api.ImagePush(withLimits(ctx, imageLimits), as, image.PushOptions{RegistryAuth: encoded})
	if err == nil {
		err = follow(messages, report)
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	_, kept := i.api.ImageRemove(ctx, as, image.RemoveOptions{})
	return errors.Join(i.messages.failure("push the image "+as, err),
		i.messages.failure("remove the name "+as, unlessGone(kept)))
}

// Load gives the engine an image that the host has fetched.
func (i *images) Load(ctx context.Context, archive io.Reader, report progress.Reporter) error {
	response, err := i.api.ImageLoad(withLimits(ctx, imageLimits), archive)
	if err == nil {
		err = follow(response.Body, report)
	}
	return i.messages.failure("load the image", err)
}

// UnusedImages lists the images that a home built, and that neither a container
// nor a kept id needs. Each comes before the one that it was built on.
func (i *images) UnusedImages(ctx context.Context, home string, kept []string) ([]backend.Resource, error) {
	labelled := filters.NewArgs(filters.Arg("label", labelImage+"="+home))
	built, err := i.api.ImageList(ctx, image.ListOptions{Filters: labelled})
	if err != nil || len(built) == 0 {
		return nil, i.messages.failure("list images", err)
	}
	all, err := i.api.ImageList(ctx, image.ListOptions{All: true})
	if err != nil {
		return nil, i.messages.failure("list images", err)
	}
	containers, err := i.api.ContainerList(ctx, container.ListOptions{All: true})
	if err != nil {
		return nil, i.messages.failure("list containers", err)
	}
	parents := map[string]string{}
	for _, found := range all {
		parents[found.ID] = cmp.Or(found.ParentID, found.Labels[labelBase])
	}
	// ancestry lists an image and all that it was built on.
	ancestry := func(id string) (ids []string) {
		for ; id != ""; id = parents[id] {
			ids = append(ids, id)
		}
		return ids
	}
	var used []string
	for _, id := range kept {
		used = append(used, ancestry(id)...)
	}
	for _, c := range containers {
		used = append(used, ancestry(c.ImageID)...)
	}
	slices.SortStableFunc(built, func(a, b image.Summary) int { return len(ancestry(b.ID)) - len(ancestry(a.ID)) })
	// The user's own images inherit the label when they are built on one of foundry's.
	foreign := func(tag string) bool { return !strings.HasPrefix(tag, backend.ImageRepository+":") }
	var unused []backend.Resource
	for _, found := range built {
		tags := shortTags(found.RepoTags)
		if !slices.ContainsFunc(tags, foreign) && !slices.Contains(used, found.ID) {
			name := append(tags, found.ID)[0]
			unused = append(unused, backend.Resource{Kind: backend.KindImage, ID: backend.ID(found.ID), Name: name})
		}
	}
	return unused, nil
}
