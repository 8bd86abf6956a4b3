package plan

import (
	"context"
	"fmt"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/image"
	"foundry/internal/image/oci"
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
	store, err := Images(ctx, box.Host, engine, cfg)
	if err != nil {
		return image.Image{}, err
	}
	r.Open = func(dir string) (fileset.Set, error) { return OpenFileSet(ctx, box, dir) }
	return store.Obtain(ctx, r)
}

// Images returns the images of a back end.
func Images(ctx context.Context, host *record.Host, engine backend.Backend, cfg config.Config) (image.Store, error) {
	store := image.Store{Home: host.Home, Settings: cfg.Build, Getenv: host.Getenv, Report: host.Report}
	if builder, builds := engine.(backend.Builder); builds {
		store.Backend = builder
		return store, nil
	}
	facts, err := engine.Facts(ctx)
	store.Backend = &image.Registry{
		Prefix: cfg.Kubernetes.Registry, Arch: facts.Arch, Home: host.Home,
		User:    oci.User{Getenv: host.Getenv, Report: host.Report},
		Builder: func(ctx context.Context) (backend.Backend, error) { return openBuilder(ctx, host) },
	}
	return store, err
}

// openBuilder has the home remember that engine, so that prune finds the images there.
func openBuilder(ctx context.Context, host *record.Host) (backend.Backend, error) {
	at, err := host.FindBuilder(host.Getenv)
	if err != nil {
		return nil, err
	}
	engine, err := host.EngineAt(ctx, at)
	if err == nil {
		_, err = engine.Facts(ctx)
	}
	if err != nil {
		return nil, err
	}
	return engine, host.RememberEngine(at)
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
	store, err := Images(ctx, box.Host, engine, config.Config{})
	if err != nil {
		return backend.ImageConfig{}, err
	}
	return store.Backend.ImageConfig(ctx, id)
}
