package compose

import (
	"context"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
)

// imagesInUse returns the ids of the containers' images, and of all that those were built on.
func (e *Engine) imagesInUse(ctx context.Context) (map[string]bool, error) {
	containers, err := e.api.ContainerList(ctx, container.ListOptions{All: true})
	if err != nil {
		return nil, e.failure("list containers", err)
	}
	images, err := e.api.ImageList(ctx, image.ListOptions{All: true})
	parents := map[string]string{}
	for _, found := range images {
		parents[found.ID] = found.ParentID
	}
	used := map[string]bool{}
	for _, c := range containers {
		for id := c.ImageID; id != "" && !used[id]; id = parents[id] {
			used[id] = true
		}
	}
	return used, e.failure("list images", err)
}
