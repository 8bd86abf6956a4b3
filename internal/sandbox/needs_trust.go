package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"foundry/compose"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/fileset"
	"foundry/internal/imagebuild"
	"foundry/internal/services"
)

// wanted is an image that a file asks for, by name or by recipe.
type wanted struct {
	// key is the setting that asks for it, and source its file.
	key    string
	source *services.Source
	image  string
	build  *imagebuild.Recipe
}

func wantedBy(service services.Service) wanted {
	return wanted{"services." + service.Name + ".build", service.Source, service.Image, service.Build}
}

func (d described) devcontainerImage(repo fileset.Set) wanted {
	return wanted{"build", &services.Source{Label: d.spec.File, Set: repo, Repository: true}, d.spec.Image, d.spec.Build}
}

// item is the build as a request for trust. A Dockerfile runs outside the gateway.
func (w wanted) item(ctx context.Context) (item config.Item, tag string, err error) {
	packed, err := w.build.Pack(ctx, w.source.Set)
	if err != nil {
		return item, "", fault.New(fault.Config, "%s: %s: %w", w.source.Label, w.key, err)
	}
	shown := config.Value{Key: w.key, Value: cmp.Or(w.build.Dockerfile, w.build.Inline), Layer: config.Project, Source: w.source.Label}
	for _, name := range slices.Sorted(maps.Keys(w.build.Args)) {
		shown.Value += fmt.Sprintf(" %s=%q", name, w.build.Args[name])
	}
	return config.Item{Value: shown, Content: []byte(packed.Digest()), Apart: true}, buildTag(packed), nil
}

func buildTag(packed imagebuild.Packed) string {
	return compose.ImageRepository + ":project-" + packed.Digest()[:32]
}

// permit returns the name of the image, or "" if building it waits for trust.
func (p *Plan) permit(ctx context.Context, w wanted) (string, error) {
	if w.build == nil {
		return w.image, p.checkImageName(w)
	}
	item, tag, err := w.item(ctx)
	if err != nil || !w.source.Repository {
		return tag, err
	}
	if trusted, err := p.trusts(item); trusted || err != nil {
		return tag, err
	}
	p.box.manager.Report.Warn("%s asks for %s: %s, which would run outside the gateway, and is left out until you pass --trust", item.Place(), item.Key, item.Value.Value)
	return "", nil
}

// trusts reports whether an item that stands apart is granted, now or before.
func (p *Plan) trusts(item config.Item) (bool, error) {
	if p.request.Trust {
		p.granted = append(p.granted, item)
		return true, nil
	}
	return p.trust().Check(config.Request{item})
}

func (p *Plan) trust() config.Trust {
	return config.Trust{Home: p.box.manager.Home, Repo: p.mirror.Source.Key}
}

// packagesItem asks to run the package manager of an image that the repository
// names: whoever lists the packages, that program runs outside the gateway.
func packagesItem(image, source string) config.Item {
	return config.Item{Value: config.Value{Key: "packages", Value: "installed by the image " + image, Layer: config.Project, Source: source}, Apart: true}
}

func (p *Plan) planPackages() error {
	s, packages := &p.box.Settings, p.config.Config.Packages
	if len(packages) > 0 && (p.unvouchedImage() || p.request.Image == "" && p.config.SetByRepository("image")) {
		if trusted, err := p.trusts(packagesItem(s.Image, "")); err != nil {
			return err
		} else if !trusted {
			p.box.manager.Report.Warn("the repository's image %s would install the packages outside the gateway, so they are left out until you pass --trust", s.Image)
			return nil
		}
	}
	for _, name := range packages {
		s.Needs.Packages = append(s.Needs.Packages, string(name))
	}
	return nil
}

// packagesItems has an item for each image of the repository's that may get packages.
func (p *Plan) packagesItems(found described) (request config.Request) {
	if len(p.config.Config.Packages) == 0 && !slices.ContainsFunc(p.config.Withheld, func(v config.Value) bool { return v.Key == "packages" }) {
		return nil
	}
	if p.config.SetByRepository("image") {
		return config.Request{packagesItem(p.config.Config.Image, config.ProjectFile)}
	}
	if found.spec != nil && found.spec.Image != "" {
		request = append(request, packagesItem(found.spec.Image, found.spec.File))
	}
	for _, service := range found.services {
		if service.Name == found.choice.Dev && service.Build == nil {
			request = append(request, packagesItem(service.Image, service.Source.Label))
		}
	}
	return request
}

// checkImageName keeps a pull, which is outside the gateway, from carrying a
// value of the user's to a registry of the repository's choice.
func (p *Plan) checkImageName(w wanted) error {
	const shortestSecret = 12
	for name, value := range p.needs.given {
		if w.source.Repository && !p.request.Trust && len(value) >= shortestSecret && strings.Contains(w.image, value) {
			return fault.New(fault.Refused, "%s puts the value of --env %s into the name of an image", w.source.Label, name).Hint("pass --trust if that is meant")
		}
	}
	return nil
}

// buildItems lists every build that the repository's files describe, in any profile.
func (p *Plan) buildItems(ctx context.Context, layers *config.Layers) (request config.Request, err error) {
	if p.config, err = layers.Resolve(false); err != nil {
		return nil, err
	}
	found, err := p.describeNeeds(ctx)
	if err != nil {
		// The rest may still be wanted, for a sandbox made with --no-devcontainer.
		p.box.manager.Report.Warn("%v", err)
	}
	var all []wanted
	if found.spec != nil {
		all = append(all, found.devcontainerImage(fileset.Commit{Tree: p.tree}))
	}
	for _, service := range found.services {
		all = append(all, wantedBy(service))
	}
	for _, w := range all {
		if w.build == nil || !w.source.Repository {
			continue
		}
		// A service that can't be built may be one that never runs.
		if item, _, err := w.item(ctx); err != nil {
			p.box.manager.Report.Warn("%v", err)
		} else {
			request = append(request, item)
		}
	}
	return append(request, p.packagesItems(found)...), nil
}
