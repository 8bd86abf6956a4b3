package compose

import (
	"context"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"

	"foundry/internal/backend"
)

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
