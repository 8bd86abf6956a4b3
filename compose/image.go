package compose

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/pkg/jsonmessage"
	"github.com/docker/go-connections/nat"

	"foundry/internal/backend"
	"foundry/internal/progress"
)

// ImageID returns the id of an image that the engine has, or "".
func (d *Docker) ImageID(ctx context.Context, name string) (string, error) {
	found, err := d.api.ImageInspect(ctx, name)
	return found.ID, d.messages.failure("look for the image "+name, unlessGone(err))
}

// ImageConfig looks into an image that the engine has.
func (d *Docker) ImageConfig(ctx context.Context, name string) (backend.ImageConfig, error) {
	config := backend.ImageConfig{Env: map[string]string{}}
	found, err := d.api.ImageInspect(ctx, name)
	if err != nil || found.Config == nil {
		return config, d.messages.failure("look into the image "+name, err)
	}
	config.Env, config.Volumes = types.NewMapping(found.Config.Env), slices.Sorted(maps.Keys(found.Config.Volumes))
	for _, exposed := range slices.Sorted(maps.Keys(found.Config.ExposedPorts)) {
		if port := nat.Port(exposed); port.Proto() == "tcp" {
			config.Ports = append(config.Ports, uint16(port.Int()))
		}
	}
	return config, nil
}

// Pull fetches an image that needs no login.
func (d *Docker) Pull(ctx context.Context, name string, report progress.Reporter) error {
	messages, err := d.api.ImagePull(withLimits(ctx, imageLimits), name, image.PullOptions{})
	if err == nil {
		err = follow(messages, report)
	}
	return d.messages.failure("pull the image "+name, err)
}

// Build builds an image.
func (d *Docker) Build(ctx context.Context, request backend.Build, report progress.Reporter) error {
	ctx = withLimits(ctx, imageLimits)
	response, err := d.api.ImageBuild(ctx, bytes.NewReader(request.Context), build.ImageBuildOptions{
		Tags: []string{request.Tag}, NetworkMode: request.Network, NoCache: request.NoCache,
		Dockerfile: request.Dockerfile, Target: request.Target,
		BuildArgs: types.Mapping(request.Args).ToMappingWithEquals(),
		Remove:    true, ForceRemove: true, Labels: map[string]string{labelImage: request.Home},
	})
	if err == nil {
		err = follow(response.Body, report)
	}
	return d.messages.failure("build the image "+request.Tag, err)
}

// follow shows a pull's or build's progress. A failure comes with the output that led to it.
func follow(messages io.ReadCloser, report progress.Reporter) error {
	const linesKept = 15
	defer messages.Close()
	var tail []string
	for decoder := json.NewDecoder(messages); ; {
		var message jsonmessage.JSONMessage
		if err := decoder.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if message.Error != nil {
			return errors.New(strings.Join(append([]string{shorten(message.Error.Message, 300)}, tail...), "\n  "))
		}
		text := strings.TrimSpace(strings.NewReplacer("\x1b[91m", "", "\x1b[0m", "").Replace(message.Stream))
		switch {
		case strings.HasPrefix(text, "Step "):
			report.Step("  %s", shorten(text, 76))
			tail = nil
		case text != "":
			report.Detail(text)
			tail = append(tail, strings.Split(text, "\n")...)
			tail = tail[max(0, len(tail)-linesKept):]
		case message.Progress != nil:
			report.Detail(message.Status + " " + message.ID + " " + message.Progress.String())
		}
	}
}

func shorten(text string, most int) string {
	if letters := []rune(text); len(letters) > most {
		return string(letters[:most/2]) + "..." + string(letters[len(letters)-most/2+3:])
	}
	return text
}

// UnusedImages lists the images that a home built, and that neither a container
// nor a kept id needs. Each comes before the one that it was built on.
func (d *Docker) UnusedImages(ctx context.Context, home string, kept []string) ([]backend.Resource, error) {
	labelled := filters.NewArgs(filters.Arg("label", labelImage+"="+home))
	built, err := d.api.ImageList(ctx, image.ListOptions{Filters: labelled})
	if err != nil || len(built) == 0 {
		return nil, d.messages.failure("list images", err)
	}
	all, err := d.api.ImageList(ctx, image.ListOptions{All: true})
	if err != nil {
		return nil, d.messages.failure("list images", err)
	}
	containers, err := d.api.ContainerList(ctx, container.ListOptions{All: true})
	if err != nil {
		return nil, d.messages.failure("list containers", err)
	}
	parents := map[string]string{}
	for _, found := range all {
		parents[found.ID] = found.ParentID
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
		tags := slices.DeleteFunc(found.RepoTags, func(tag string) bool { return tag == "<none>:<none>" })
		if !slices.ContainsFunc(tags, foreign) && !slices.Contains(used, found.ID) {
			name := append(tags, found.ID)[0]
			unused = append(unused, backend.Resource{Kind: backend.KindImage, ID: backend.ID(found.ID), Name: name})
		}
	}
	return unused, nil
}
