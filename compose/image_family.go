package compose

import (
	"context"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
)

// family maps each image's id to that of the one it was built on.
type family map[string]string

func (e *Engine) family(ctx context.Context) (family, error) {
	images, err := e.api.ImageList(ctx, image.ListOptions{All: true})
	parents := family{}
	for _, found := range images {
		parents[found.ID] = found.ParentID
	}
	return parents, e.failure("list images", err)
}

// line lists an image and all that it was built on.
func (f family) line(id string) (ids []string) {
	for ; id != ""; id = f[id] {
		ids = append(ids, id)
	}
	return ids
}

// imagesInUse returns the kept images, the containers', and all that those were built on.
func (e *Engine) imagesInUse(ctx context.Context, parents family, kept []string) (map[string]bool, error) {
	containers, err := e.api.ContainerList(ctx, container.ListOptions{All: true})
	for _, c := range containers {
		kept = append(kept, c.ImageID)
	}
	used := map[string]bool{}
	for _, top := range kept {
		for _, id := range parents.line(top) {
			used[id] = true
		}
	}
	return used, e.failure("list containers", err)
}
