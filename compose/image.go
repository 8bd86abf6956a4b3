package compose

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/pkg/jsonmessage"

	"foundry/internal/progress"
)

// ImageID returns the id of an image that the engine has, or "".
func (e *Engine) ImageID(ctx context.Context, name string) (string, error) {
	found, err := e.api.ImageInspect(ctx, name)
	if IsGone(err) {
		return "", nil
	}
	return found.ID, e.failure("look for the image "+name, err)
}

// Pull fetches an image that needs no login.
func (e *Engine) Pull(ctx context.Context, name string, report progress.Reporter) error {
	messages, err := e.api.ImagePull(withLimits(ctx, imageLimits), name, image.PullOptions{})
	if err == nil {
		err = follow(messages, report)
	}
	return e.failure("pull the image "+name, err)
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

// Build builds an image.
func (e *Engine) Build(ctx context.Context, request Build, report progress.Reporter) error {
	ctx = withLimits(ctx, imageLimits)
	response, err := e.api.ImageBuild(ctx, bytes.NewReader(request.Context), build.ImageBuildOptions{
		Tags: []string{request.Tag}, NetworkMode: request.Network, NoCache: request.NoCache,
		Dockerfile: request.Dockerfile, Target: request.Target, BuildArgs: types.Mapping(request.Args).ToMappingWithEquals(),
		Remove: true, ForceRemove: true, Labels: map[string]string{labelImage: request.Home},
	})
	if err == nil {
		err = follow(response.Body, report)
	}
	return e.failure("build the image "+request.Tag, err)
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
// nor a kept id needs, in an order in which they can be removed.
func (e *Engine) UnusedImages(ctx context.Context, home string, kept []string) ([]Resource, error) {
	images, err := e.api.ImageList(ctx, image.ListOptions{Filters: filters.NewArgs(filters.Arg("label", labelImage+"="+home))})
	if err != nil || len(images) == 0 {
		return nil, e.failure("list images", err)
	}
	parents, err := e.family(ctx)
	if err != nil {
		return nil, err
	}
	used, err := e.imagesInUse(ctx, parents, kept)
	if err != nil {
		return nil, err
	}
	var unused []Resource
	for _, found := range images {
		resource := Resource{Kind: KindImage, ID: found.ID, Name: found.ID, Created: time.Unix(found.Created, 0)}
		tags := slices.DeleteFunc(found.RepoTags, func(tag string) bool { return tag == "<none>:<none>" })
		if len(tags) > 0 {
			resource.Name = tags[0]
		}
		// The user's own images inherit the label when they are built on one of foundry's.
		foreign := slices.ContainsFunc(tags, func(tag string) bool { return !strings.HasPrefix(tag, ImageRepository+":") })
		if !foreign && !used[found.ID] {
			unused = append(unused, resource)
		}
	}
	slices.SortStableFunc(unused, func(a, b Resource) int { return len(parents.line(b.ID)) - len(parents.line(a.ID)) })
	return unused, nil
}

// ImageRepository is the name that foundry's own images are tagged under.
const ImageRepository = "foundry-sandbox"
