package sandbox

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/image"
	"foundry/internal/image/imagebuild"
)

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
		for _, image := range images {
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
