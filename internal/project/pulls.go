package project

import (
	"slices"

	"foundry/internal/config"
)

// pullItem asks to pull an image as the user, so that the sandbox can read what only they may.
func pullItem(file, image string) config.Item {
	return NewItem(file, "image", image+", pulled with your registry login or proxy")
}

// pullsAsUser reports whether the pull of an image is to use the user's login or proxy. Without
// trust it is pulled as by anybody, which mostly works, so nothing is said here.
func (in Input) pullsAsUser(image string, byRepository bool) (bool, error) {
	if image == "" || in.HasAccess == nil || !in.HasAccess(image) {
		return false, nil
	}
	if !byRepository {
		return true, nil
	}
	return in.granted(pullItem("", image))
}

// pullItems has an item for each image of the repository's that the user has a login or a proxy for.
func (d *description) pullItems() (request config.Request) {
	add := func(file, image string) {
		item := pullItem(file, image)
		listed := slices.ContainsFunc(request, func(other config.Item) bool { return other.Value == item.Value })
		if image != "" && !listed && d.in.HasAccess != nil && d.in.HasAccess(image) {
			request = append(request, item)
		}
	}
	if d.in.Config.SetByRepository("image") {
		add(config.ProjectFile, d.in.Config.Config.Image)
	}
	if d.spec != nil && d.spec.Build == nil {
		add(d.spec.File, d.spec.Image)
	}
	for _, service := range d.services {
		if service.Source.Repository && service.Build == nil {
			add(service.Source.Label, service.Image)
		}
	}
	return request
}
