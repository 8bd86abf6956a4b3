package backendtest

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"

	"foundry/internal/backend"
	"foundry/internal/progress"
)

// Image is an image of the fake's.
type Image struct {
	ID     string
	Config backend.ImageConfig
	// Password, if set, is what a pull of it needs.
	Password string
	// Built is the request that made it, if one did.
	Built backend.Build
}

func (f *Fake) image(name string) Image {
	for tag, image := range f.Images {
		if tag == name || image.ID == name {
			return image
		}
	}
	return Image{}
}

// ImageID implements backend.ImageStore.
func (f *Fake) ImageID(_ context.Context, name string) (string, error) {
	return ask(f, "ImageID", func() (string, error) { return f.image(name).ID, nil })
}

// ImageConfig implements backend.ImageStore.
func (f *Fake) ImageConfig(_ context.Context, name string) (backend.ImageConfig, error) {
	return ask(f, "ImageConfig", func() (backend.ImageConfig, error) {
		image := f.image(name)
		image.Config.Volumes = slices.Clone(image.Config.Volumes)
		return image.Config, refusedIf(image.ID == "", "there is no image %s", name)
	})
}

// Pull implements backend.Builder.
func (f *Fake) Pull(_ context.Context, request backend.Pull, _ progress.Reporter) error {
	name := request.Name
	return call(f, "Pull", func() error {
		image, found := f.Registry[name]
		if found = found && slices.Contains([]string{"", request.Login.Password.Reveal()}, image.Password); found {
			f.Images[name] = image
		}
		return refusedIf(!found, "the registry has no image %s", name)
	})
}

// Build implements backend.Builder.
func (f *Fake) Build(_ context.Context, request backend.Build, _ progress.Reporter) error {
	return call(f, "Build", func() error {
		f.Images[request.Tag] = Image{ID: "sha256:" + rand.Text(), Built: request}
		return nil
	})
}

// UnusedImages implements backend.Builder. The fake's containers hold on to no image.
func (f *Fake) UnusedImages(_ context.Context, home string, kept []string) ([]backend.Resource, error) {
	return ask(f, "UnusedImages", func() (unused []backend.Resource, _ error) {
		for _, tag := range slices.Sorted(maps.Keys(f.Images)) {
			if image := f.Images[tag]; image.Built.Home == home && !slices.Contains(kept, image.ID) {
				unused = append(unused, backend.Resource{Kind: backend.KindImage, ID: backend.ID(image.ID), Name: tag})
			}
		}
		return unused, nil
	})
}
