package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/image/imagebuild"
	"foundry/internal/project/fileset"
	"foundry/internal/project/services"
)

// wanted is an image that a file asks for, by name or by recipe.
type wanted struct {
	// key is the setting that asks for it, and source its file.
	key    string
	source *services.Source
	image  string
	build  *imagebuild.Recipe
	// variable names one in image whose value comes from an included file, or is "".
	variable string
}

func wantedBy(service services.Service) wanted {
	key := "services." + service.Name + ".build"
	return wanted{key, service.Source, service.Image, service.Build, service.ImageVariable}
}

func (d described) devcontainerImage(repo fileset.Set) wanted {
	source := &services.Source{Label: d.spec.File, Set: repo, Repository: true}
	return wanted{key: "build", source: source, image: d.spec.Image, build: d.spec.Build}
}

// nameItem asks to pull an image whose name has a value of the user's, which the registry would learn.
func (w wanted) nameItem() config.Item {
	shown := config.Value{
		Key:   strings.TrimSuffix(w.key, "build") + "image",
		Value: "a name with " + w.variable + " from your included files",
		Layer: config.Project, Source: w.source.Label,
	}
	return config.Item{Value: shown, Content: []byte(w.image), Separate: true}
}

// item is the build as a request for trust. A Dockerfile runs outside the gateway.
func (w wanted) item(ctx context.Context) (item config.Item, tag string, err error) {
	set := w.source.Set
	if selected, ok := set.(fileset.Selected); ok {
		// Trust in a build covers each file that it copies, tracked or not.
		set = selected.Folder
	}
	digest, err := w.build.Digest(ctx, set)
	if err != nil {
		return item, "", fault.New(fault.Config, "%s: %s: %w", w.source.Label, w.key, err)
	}
	shown := config.Value{Key: w.key, Value: cmp.Or(w.build.Dockerfile, w.build.Inline), Layer: config.Project, Source: w.source.Label}
	for _, name := range slices.Sorted(maps.Keys(w.build.Args)) {
		shown.Value += fmt.Sprintf(" %s=%q", name, w.build.Args[name])
	}
	return config.Item{Value: shown, Content: []byte(digest), Separate: true}, imagebuild.Tag(digest), nil
}

// permit returns the name of the image, or "" if building or pulling it waits for trust.
func (p *Plan) permit(ctx context.Context, w wanted) (string, error) {
	if w.build == nil && w.variable != "" {
		item := w.nameItem()
		if trusted, err := p.trusts(item); err != nil {
			return "", err
		} else if !trusted {
			p.Box.Host.Report.Warn("%s asks for %s: %s, which its registry would learn, "+
				"so it is left out until you pass --trust", item.Place(), item.Key, item.Value.Value)
			return "", nil
		}
	}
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
	p.Box.Host.Report.Warn("%s asks for %s: %s, which would run outside the gateway, and is left out until you pass --trust", item.Place(), item.Key, item.Value.Value)
	return "", nil
}

// trusts reports whether an item that stands apart is granted, now or before.
func (p *Plan) trusts(item config.Item) (bool, error) {
	if p.Request.Trust {
		p.Granted = append(p.Granted, item)
		return true, nil
	}
	return p.Trust().Check(config.Request{item})
}

func (p *Plan) Trust() config.Trust {
	return config.Trust{Home: p.Box.Host.Home, Repo: p.Mirror.Source.Key}
}

// packagesItem asks to run the package manager of an image that the repository
// names: whoever lists the packages, that program runs outside the gateway.
func packagesItem(image, source string) config.Item {
	return config.Item{Value: config.Value{Key: "packages", Value: "installed by the image " + image, Layer: config.Project, Source: source}, Separate: true}
}

func (p *Plan) planPackages() error {
	s, packages := &p.Box.Settings, p.Config.Config.Packages
	if len(packages) > 0 && (p.unvouchedImage() || p.Request.Image == "" && p.Config.SetByRepository("image")) {
		if trusted, err := p.trusts(packagesItem(s.Image, "")); err != nil {
			return err
		} else if !trusted {
			p.Box.Host.Report.Warn("the repository's image %s would install the packages outside the gateway, so they are left out until you pass --trust", s.Image)
			return nil
		}
	}
	for _, name := range packages {
		s.Project.Packages = append(s.Project.Packages, string(name))
	}
	return nil
}

// packagesItems has an item for each image of the repository's that may get packages.
func (p *Plan) packagesItems(found described) (request config.Request) {
	if len(p.Config.Config.Packages) == 0 && !slices.ContainsFunc(p.Config.Withheld, func(v config.Value) bool { return v.Key == "packages" }) {
		return nil
	}
	if p.Config.SetByRepository("image") {
		return config.Request{packagesItem(p.Config.Config.Image, config.ProjectFile)}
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
	for name, value := range p.Needs.given {
		if w.source.Repository && !p.Request.Trust && len(value) >= shortestSecret && strings.Contains(w.image, value) {
			return fault.New(fault.Refused, "%s puts the value of --env %s into the name of an image", w.source.Label, name).Hint("pass --trust if that is meant")
		}
	}
	return nil
}

// buildItems lists every build that the repository's files describe, in any profile.
func (p *Plan) buildItems(ctx context.Context, layers *config.Layers) (request config.Request, err error) {
	if p.Config, err = layers.Resolve(false); err != nil {
		return nil, err
	}
	// Once it is granted, the repository's files see what it includes.
	for _, value := range p.Config.Withheld {
		if value.Key == "include" {
			p.Config.Config.Include = append(p.Config.Config.Include, value.Value)
		}
	}
	found, err := p.describeNeeds(ctx)
	if err != nil {
		// The rest may still be wanted, for a sandbox made with --no-devcontainer.
		p.Box.Host.Report.Warn("%v", err)
	}
	var all []wanted
	if found.spec != nil {
		all = append(all, found.devcontainerImage(fileset.Commit{Tree: p.tree}))
	}
	for _, service := range found.services {
		all = append(all, wantedBy(service))
	}
	for _, w := range all {
		if w.build == nil && w.variable != "" {
			request = append(request, w.nameItem())
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if w.build == nil || !w.source.Repository {
			continue
		}
		// A service that can't be built may be one that never runs.
		if item, _, err := w.item(ctx); err != nil {
			p.Box.Host.Report.Warn("%v", err)
		} else {
			request = append(request, item)
		}
	}
	return slices.Concat(request, p.packagesItems(found), p.limitItems(found)), context.Cause(ctx)
}
