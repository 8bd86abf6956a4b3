package project

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/image/imagebuild"
	"foundry/internal/project/devcontainer"
	"foundry/internal/project/fileset"
	"foundry/internal/project/services"
)

// imageRequest is an image that a file asks for, by name or by recipe.
type imageRequest struct {
	source *services.Source
	// keyPrefix comes before "image" or "build" in the key that asks for it.
	keyPrefix string
	name      string
	build     *imagebuild.Recipe
	// variable names one in name whose value comes from an included file, or is "".
	variable string
	// platform is OS/CPU[/VARIANT], or "".
	platform string
}

func serviceImage(s services.Service) imageRequest {
	return imageRequest{s.Source, "services." + s.Name + ".", s.Image, s.Build, s.ImageVariable, s.Platform}
}

func devcontainerImage(spec *devcontainer.Spec, tree *git.Tree) imageRequest {
	source := &services.Source{Label: spec.File, Set: fileset.Commit{Tree: tree}, Repository: true}
	return imageRequest{source: source, name: spec.Image, build: spec.Build}
}

// allowedName returns the name of the image, or "" if building or pulling it waits for trust.
func (r imageRequest) allowedName(ctx context.Context, in Input) (string, error) {
	if r.build != nil {
		item, err := r.buildItem(ctx)
		if err != nil {
			return "", err
		}
		if r.source.Repository {
			if allowed, err := in.allows(item, "which would run outside the gateway, and is left out"); !allowed {
				return "", err
			}
		}
		return imagebuild.TagFor(string(item.Content), r.platform), nil
	}
	if r.variable != "" {
		if allowed, err := in.allows(r.nameItem(), "which its registry would learn, so it is left out"); !allowed {
			return "", err
		}
	}
	// A pull is outside the gateway, and would carry the value to a registry of the repository's choice.
	const shortestSecret = 12
	for name, value := range in.Env {
		leaks := r.source.Repository && len(value) >= shortestSecret && strings.Contains(r.name, value)
		if leaks && !in.Trust.AllowsAll() {
			const named = "%s puts the value of --env %s into the name of an image"
			return "", fault.New(fault.Refused, named, r.source.Label, name).Hint("pass --trust if that is meant")
		}
	}
	return r.name, nil
}

// nameItem asks to pull an image whose name has a value of the user's, which the registry would learn.
func (r imageRequest) nameItem() config.Item {
	item := NewItem(r.source.Label, r.keyPrefix+"image", "a name with "+r.variable+" from your included files")
	item.Content = []byte(r.name)
	return item
}

// buildItem asks to run a Dockerfile, which happens outside the gateway. Its Content is the build's digest.
func (r imageRequest) buildItem(ctx context.Context) (config.Item, error) {
	set := r.source.Set
	if selected, ok := set.(fileset.Selected); ok {
		// Trust in a build covers each file that it copies, tracked or not.
		set = selected.Folder
	}
	item := NewItem(r.source.Label, r.keyPrefix+"build", cmp.Or(r.build.Dockerfile, r.build.Inline))
	digest, err := r.build.Digest(ctx, set)
	if err == nil {
		item.Runs, err = r.build.Commands(ctx, set)
	}
	if err != nil {
		return item, fault.New(fault.Config, "%s: %s: %w", item.Source, item.Key, err)
	}
	// An argument may hold one of the user's variables.
	item.Public = cmp.Or(r.build.Dockerfile, "an inline Dockerfile")
	for _, name := range slices.Sorted(maps.Keys(r.build.Args)) {
		item.Value.Value += fmt.Sprintf(" %s=%q", name, r.build.Args[name])
	}
	item.Content = []byte(digest)
	return item, nil
}

// RepositoryNamedImage reports whether the sandbox's image is one that the repository
// has named, which takes no trust. One that it builds has been trusted, and doesn't count.
func (p *Project) RepositoryNamedImage() bool {
	return p.ImageFromDevcontainer && p.Setup.Build == nil || p.in.Image == "" && p.in.Config.SetByRepository("image")
}

func (p *Project) addPackages() error {
	packages := p.in.Config.Config.Packages
	if len(packages) > 0 && p.RepositoryNamedImage() {
		if allowed, err := p.in.granted(packagesItem(config.ProjectFile, p.Image)); err != nil {
			return err
		} else if !allowed {
			p.in.Report.Warn("the repository's image %s would install the packages outside the gateway, "+
				"so they are left out until you pass --trust", p.Image)
			return nil
		}
	}
	for _, name := range packages {
		p.Setup.Packages = append(p.Setup.Packages, string(name))
	}
	return nil
}
