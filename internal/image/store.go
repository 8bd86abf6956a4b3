// Package image gets the images that a sandbox and its services run, by pulling or building them, and looks
// into them. It knows nothing of sandboxes, and may not decide on trust: it builds whatever recipe it is given.
package image

import (
	"context"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/image/features"
	"foundry/internal/image/imagebuild"
	"foundry/internal/progress"
	"foundry/internal/project/fileset"
	"foundry/state"
)

// CodeUnavailable is the code for an image that can't be pulled or built, or that a sandbox can't use.
const CodeUnavailable fault.Code = "image_unavailable"

// Store gets images into one back end.
type Store struct {
	// Backend is a backend.Builder, or a Registry.
	Backend  backend.ImageStore
	Home     state.Home
	Settings config.Build
	Getenv   func(string) string
	Report   progress.Reporter
}

// Image is an image that the back end has. Its JSON is a contract.
type Image struct {
	Name  string `json:"image"`
	ID    string `json:"id"`
	Built bool   `json:"built"` // by this call
	// Ref is what to make a container from: Name, or ID if the name means another image.
	Ref string `json:"-"`
}

// Request names an image, and says how to get it if it is missing.
type Request struct {
	Name string
	// ID is the image that the container has run before, or "". It is preferred to whatever Name means now.
	ID string
	// OrDefault has the default image stand in for an empty Name, and for an earlier default image that is gone.
	OrDefault bool
	// Recipe, if set, builds the image from the files that Open returns for its Dir.
	Recipe *imagebuild.Recipe
	Open   func(dir string) (fileset.Set, error)
	// Platform is OS/CPU[/VARIANT], or "" for whichever the back end has or prefers.
	Platform string
	// AsUser lets the pull use the user's registry login and proxy. A build, which is trusted, always may.
	AsUser bool
	// Features, if set, go on top, from the files that Open returns for "". Obtain pins them in their Lock,
	// and takes out those that can't be had.
	Features *features.Recipe
	// Packages are system packages to install on top.
	Packages []string
}

// Obtain returns an image, which it builds or pulls unless the back end has it.
func (s Store) Obtain(ctx context.Context, r Request) (found Image, err error) {
	// A registry need not answer for an image that has run before.
	if _, isRegistry := s.Backend.(*Registry); isRegistry && r.ID != "" {
		if earlier, err := s.find(ctx, r.ID); err != nil || earlier.ID != "" {
			return Image{Name: r.Name, ID: r.ID, Ref: r.ID}, err
		}
	}
	if r.Name != "" {
		if found, err = s.find(ctx, r.Name); err != nil {
			return found, unavailable(r.Name, err)
		}
		if r.ID != "" && r.ID != found.ID {
			if earlier, err := s.Backend.ImageID(ctx, r.ID); err != nil || earlier != "" {
				return Image{Name: r.Name, ID: r.ID, Ref: r.ID}, err
			}
		}
	}
	switch {
	case found.ID != "" && r.Recipe == nil && r.Platform != "" && r.ID != found.ID:
		found, err = s.matchPlatform(ctx, r, found)
	case found.ID != "":
	case r.Recipe != nil:
		found, err = s.buildRecipe(ctx, r)
	case r.OrDefault && (r.Name == "" || strings.HasPrefix(r.Name, backend.ImageRepository+":")):
		found, err = s.BuildDefault(ctx, false)
	default:
		found, err = s.pull(ctx, r)
	}
	if err == nil && r.Features != nil {
		found, err = s.addFeatures(ctx, found, r)
	}
	if err != nil || len(r.Packages) == 0 {
		return found, err
	}
	return s.addPackages(ctx, found, r.Packages)
}

// Available returns the id of an image of the user's own choice, or "" if that would take a pull or a build.
func (s Store) Available(ctx context.Context, name string) (string, error) {
	registry, isRegistry := s.Backend.(*Registry)
	if !isRegistry || strings.HasPrefix(name, backend.ImageRepository+":") {
		return s.Backend.ImageID(ctx, name)
	}
	found, err := registry.find(ctx, Request{Name: name, AsUser: true})
	return found.ID, fault.OnlyIf(fault.CodeOf(err) != CodeUnavailable, err)
}

// find returns an Image with no ID if the back end has none of that name.
func (s Store) find(ctx context.Context, name string) (Image, error) {
	id, err := s.Backend.ImageID(ctx, name)
	if backend.IsPinned(id) {
		return Image{Name: name, ID: id, Ref: id}, err
	}
	return Image{Name: name, ID: id, Ref: name}, err
}
