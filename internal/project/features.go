package project

import (
	"context"
	"fmt"
	"strings"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/image/features"
	"foundry/internal/project/fileset"
)

// featuresItem asks to fetch a devcontainer's Features and to run them, both of which happen outside the gateway.
// It covers the image too, whose programs they run. The recipe is nil if there are none. It contacts nothing.
func (d *description) featuresItem(ctx context.Context) (*features.Recipe, config.Item, error) {
	spec := d.spec
	if spec == nil || spec.Features == nil && spec.FeaturesProblem == nil {
		return nil, config.Item{}, nil
	}
	if spec.FeaturesProblem != nil {
		return nil, config.Item{}, fault.New(fault.Config, "%s: %w", spec.File, spec.FeaturesProblem)
	}
	recipe, image := *spec.Features, devcontainerImage(spec, d.in.Tree)
	for _, service := range d.services {
		if service.Name == d.choice.Dev && (service.Image != "" || service.Build != nil) {
			if image = serviceImage(service); recipe.ContainerUser == "" {
				recipe.ContainerUser = service.User
			}
		}
	}
	base, shown := image.name, image.name
	switch {
	case image.build != nil:
		item, err := image.buildItem(ctx)
		if err != nil {
			return nil, item, err
		}
		base, shown = string(item.Content), "the image that it builds"
	case base == "" && d.in.Config.SetByRepository("image"):
		base, shown = d.in.Config.Config.Image, d.in.Config.Config.Image
	case base == "":
		shown = "your image"
	}
	summary, err := recipe.Summarize(ctx, fileset.Commit{Tree: d.in.Tree}, base)
	if err != nil {
		return nil, config.Item{}, fault.New(fault.Config, "%s: %w", spec.File, err)
	}
	var names []string
	for _, request := range summary.Requests {
		names = append(names, request.String())
	}
	item := NewItem(spec.File, "features", fmt.Sprintf("%s, on %s", strings.Join(names, ", "), shown))
	// An option may hold one of the user's variables.
	item.Public = "the devcontainer's Features, on " + shown
	recipe.Digest, item.Content = summary.Digest, []byte(summary.Digest)
	return &recipe, item, nil
}

// addFeatures adds the devcontainer's Features, if they are trusted. A fault in them is only a warning.
func (p *Project) addFeatures(ctx context.Context, found *description) error {
	spec := found.spec
	if spec == nil || spec.Features == nil && spec.FeaturesProblem == nil {
		return nil
	}
	if p.spec == nil || p.imageReplaced {
		p.in.Report.Note("the Features in %s are left out with the image that they are meant for", spec.File)
		return nil
	}
	recipe, item, err := found.featuresItem(ctx)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		p.in.Report.Warn("the Features are left out: %v", err)
		return nil
	}
	allowed, err := p.in.allows(item, "which would be fetched and run outside the gateway, and are left out")
	if allowed {
		p.Setup.Features = recipe
	}
	return err
}

func (d *description) featuresItems(ctx context.Context) config.Request {
	recipe, item, err := d.featuresItem(ctx)
	if err != nil {
		d.in.Report.Warn("%v", err)
	}
	if recipe == nil {
		return nil
	}
	return config.Request{item}
}
