package plan

import (
	"context"
	"fmt"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/image"
	"foundry/internal/project/fileset"
	"foundry/internal/project/services"
	"foundry/internal/record"
)

// Runtime is what, beside the record, it takes to describe a sandbox's container.
type Runtime struct {
	Engine backend.Facts
	image  image.Facts
	// imageRef is the image's name, or its id once the name means another image.
	imageRef string
	relay    string
	// opened is the name of the image for a writable root. Without one, the root is read-only.
	opened string
}

// PrepareRuntime gets the image and the relay, and puts the image's name and id in the sandbox's settings.
func PrepareRuntime(ctx context.Context, box *record.Sandbox, cfg config.Config) (r Runtime, err error) {
	s := &box.Settings
	if r.Engine, err = box.EngineFacts(ctx); err != nil {
		return r, err
	}
	if err := checkEngine(box, r.Engine, cfg); err != nil {
		return r, err
	}
	obtained, err := obtainImage(ctx, box, cfg, image.Request{
		Name: s.Image, ID: s.ImageID, OrDefault: true, Recipe: s.Project.Build, Packages: s.Project.Packages,
		Features: s.Project.Features, AsUser: s.Project.PullAsUser,
	})
	if err != nil {
		return r, err
	}
	s.Image, s.ImageID, r.imageRef = obtained.Name, obtained.ID, obtained.Ref
	if r.image, err = InspectImage(ctx, box); err != nil {
		return r, err
	}
	if err := RestoreTools(ctx, box); err != nil {
		return r, err
	}
	r.relay, _, err = GuestProgram(ctx, box)
	return r, err
}

// ObtainServiceImage puts the id of a service's image in the service, and returns what to make its container from.
func ObtainServiceImage(
	ctx context.Context, box *record.Sandbox, cfg config.Config, service *services.Service,
) (ref string, err error) {
	request := image.Request{Name: service.Image, ID: service.ImageID, Recipe: service.Build}
	request.Platform, request.AsUser = service.Platform, service.PullAsUser
	obtained, err := obtainImage(ctx, box, cfg, request)
	if err != nil {
		return "", fmt.Errorf("service %s: %w", service.Name, err)
	}
	service.ImageID = obtained.ID
	return obtained.Ref, nil
}

func obtainImage(ctx context.Context, box *record.Sandbox, cfg config.Config, r image.Request) (image.Image, error) {
	engine, err := box.Engine(ctx)
	if err != nil {
		return image.Image{}, err
	}
	store, err := Images(box.Host, engine, cfg)
	if err != nil {
		return image.Image{}, err
	}
	r.Open = func(dir string) (fileset.Set, error) { return OpenFileSet(ctx, box, dir) }
	return store.Obtain(ctx, r)
}

// Images returns the images of a back end.
func Images(host *record.Host, engine backend.Backend, cfg config.Config) (image.Store, error) {
	builder, err := backend.As[backend.Builder](engine)
	return image.Store{
		Backend: builder, Home: host.Home, Settings: cfg.Build, Getenv: host.Getenv, Report: host.Report,
	}, err
}

// OpenFileSet opens the files that a build or a service's copy reads: a host folder, or with "" the repository.
func OpenFileSet(ctx context.Context, box *record.Sandbox, dir string) (fileset.Set, error) {
	if dir != "" {
		return fileset.Folder{Path: dir}, nil
	}
	tree, err := box.Checkout().Mirror.Tree(ctx, box.Settings.Project.Commit)
	return fileset.Commit{Tree: tree}, err
}

func imageConfig(ctx context.Context, box *record.Sandbox, id string) (backend.ImageConfig, error) {
	engine, err := box.Engine(ctx)
	if err != nil {
		return backend.ImageConfig{}, err
	}
	store, err := backend.As[backend.ImageStore](engine)
	if err != nil {
		return backend.ImageConfig{}, err
	}
	return store.ImageConfig(ctx, id)
}
