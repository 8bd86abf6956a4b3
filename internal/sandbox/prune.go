package sandbox

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/image"
	"foundry/internal/image/imagebuild"
	"foundry/internal/plan"
	"foundry/internal/record"
)

// PruneOptions add to what prune takes.
type PruneOptions struct {
	Stopped bool // stopped sandboxes
	Trash   bool // all of the trash
	Purge   bool // don't save sandboxes first
}

// Orphan is one thing that prune would remove.
type Orphan struct {
	// Kind is sandbox, container, network, volume, gateway, trash, branch, refs, mirror, install, tool, feature,
	// cache or image.
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Reason string `json:"reason"`
	// Remove checks once more, under the right lock, and removes it.
	Remove func(context.Context) error `json:"-"`
}

// ErrInUse is Remove's answer for what has come into use since it was found.
var ErrInUse = errors.New("it is in use now")

// orphanFinder collects orphans, in an order in which they can be removed.
type orphanFinder struct {
	host    *record.Host
	engine  backend.Backend
	options PruneOptions
	found   []Orphan
}

func (f *orphanFinder) add(kind, name, reason string, remove func(context.Context) error) {
	f.found = append(f.found, Orphan{kind, name, reason, remove})
}

// ifFree is a removal that gives way to any command that is working on name.
func (f *orphanFinder) ifFree(name string, remove func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		free, err := f.host.TryLock(name, func() error { return remove(ctx) })
		return cmp.Or(err, fault.OnlyIf(!free, ErrInUse))
	}
}

// Orphans finds what no sandbox accounts for, and sandboxes that have lost a
// part, in an order in which they can be removed. It changes nothing, and fails
// if the engine doesn't answer, unless the home serves only `foundry run`.
func Orphans(ctx context.Context, host *record.Host, options PruneOptions) ([]Orphan, error) {
	cfg, err := host.UserConfig()
	if err != nil {
		return nil, err
	}
	f := &orphanFinder{host: host, options: options}
	if f.engine, err = host.CurrentEngine(ctx); err != nil {
		return f.withoutEngine(ctx, cfg.Cache, err)
	}
	if err := f.sandboxes(ctx); err != nil {
		return nil, err
	}
	if err := f.resources(ctx); err != nil {
		return nil, err
	}
	expired, err := f.trash(ctx, time.Duration(cfg.Trash.Keep))
	if err != nil {
		return nil, err
	}
	used, err := inUse(host, expired)
	if err != nil {
		return nil, err
	}
	if err := f.mirrors(ctx, used); err != nil {
		return nil, err
	}
	if err := f.caches(ctx, cfg.Cache); err != nil {
		return nil, err
	}
	err = f.images(ctx, cfg, used)
	return f.found, err
}

// resources finds this home's containers, networks and volumes that belong to no sandbox.
func (f *orphanFinder) resources(ctx context.Context) error {
	// A record is written before its resources are made, so they are listed first.
	resources, err := f.engine.List(ctx, f.host.Owner(), allKinds...)
	for _, resource := range resources {
		name := resource.Owner.Name
		if !record.ValidName(name) {
			name = ""
		}
		owned := func() bool {
			if name == "" {
				return plan.IsCacheVolume(f.host, resource) && f.hasSandboxInVolumes(ctx)
			}
			box, err := f.host.Read(name)
			return !errors.Is(err, record.ErrNoSandbox) && (err != nil || box.ID == "" || box.ID == resource.Owner.ID)
		}
		remove := func(ctx context.Context) error {
			if owned() {
				return ErrInUse
			}
			return f.engine.Remove(ctx, resource)
		}
		if !owned() {
			f.add(string(resource.Kind), resource.Name, "no sandbox has it", f.ifFree(name, remove))
		}
	}
	return err
}

func (f *orphanFinder) images(ctx context.Context, cfg config.Config, used usage) error {
	builder, builds := f.engine.(backend.Builder)
	if !builds {
		return nil
	}
	kept, err := configuredImages(ctx, builder, cfg)
	if err != nil {
		return err
	}
	kept = slices.AppendSeq(kept, maps.Keys(used.images))
	for _, home := range []string{f.host.Home.ID(), f.host.Home.FormerID()} {
		if home == "" {
			continue
		}
		images, err := builder.UnusedImages(ctx, home, kept)
		if err != nil {
			return err
		}
		opened, err := f.openedImages(ctx, home, kept, images)
		if err != nil {
			return err
		}
		for _, image := range append(opened, images...) {
			remove := func(ctx context.Context) error { return f.engine.Remove(ctx, image) }
			f.add("image", image.Name, "neither a sandbox nor your config uses it", remove)
		}
	}
	return nil
}

// configuredImages returns the ids of the images that the user's config gives a new sandbox, and the default one's.
func configuredImages(ctx context.Context, engine backend.ImageStore, cfg config.Config) (ids []string, err error) {
	standard, err := image.DefaultName(cfg.Build)
	if err != nil {
		return nil, err
	}
	var packages []string
	for _, name := range cfg.Packages {
		packages = append(packages, string(name))
	}
	for _, name := range []string{standard, cmp.Or(cfg.Image, standard)} {
		base, err := engine.ImageID(ctx, name)
		if err != nil {
			return nil, err
		}
		packed, err := imagebuild.WithPackages(base, packages)
		if err != nil {
			return nil, err
		}
		withPackages, err := engine.ImageID(ctx, imagebuild.Tag(packed.Digest()))
		if err != nil {
			return nil, err
		}
		ids = append(ids, base, withPackages)
	}
	return ids, nil
}
