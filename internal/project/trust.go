package project

import (
	"context"
	"slices"

	"foundry/internal/config"
	"foundry/network"
)

// Trust knows what the user has granted to a repository.
type Trust interface {
	// Allows reports whether an item is granted, by --trust or before.
	Allows(item config.Item) (bool, error)
	// AllowsAll reports whether the user has passed --trust.
	AllowsAll() bool
}

// NewItem returns something that a repository's file asks for, and that is granted by itself.
// Stored grants are hashes of the key and the value, so neither may be reworded.
func NewItem(file, key, value string) config.Item {
	return config.Item{Value: config.Value{Key: key, Value: value, Layer: config.Project, Source: file}, Separate: true}
}

const servicesAndPorts = "the repository's services and ports"

func fullLimitsItem() config.Item {
	return NewItem(servicesAndPorts, "services", "each with the sandbox's limits on memory, CPUs and processes")
}

func offlinePortsItem() config.Item {
	return NewItem(servicesAndPorts, "ports", "forwarded to the host, even in the network mode none")
}

// packagesItem asks to run the package manager of an image that the repository
// names: whoever lists the packages, that program runs outside the gateway.
func packagesItem(file, image string) config.Item {
	return NewItem(file, "packages", "installed by the image "+image)
}

// allows reports whether an item is granted. If not, it warns, with a clause that says what is left out and why.
func (in Input) allows(item config.Item, clause string) (bool, error) {
	allowed, err := in.Trust.Allows(item)
	if err == nil && !allowed {
		in.Report.Warn("%s asks for %s: %s, %s until you pass --trust", item.Source, item.Key, item.Value.Value, clause)
	}
	return allowed && err == nil, err
}

// TrustItems lists what the repository's devcontainer and services may ask trust for, in any profile.
// in.Config is to be resolved without trust.
func TrustItems(ctx context.Context, in Input) (request config.Request, err error) {
	// Once that is granted too, the repository's files see what its config includes.
	for _, value := range in.Config.Withheld {
		if value.Key == "include" {
			in.Config.Config.Include = append(slices.Clip(in.Config.Config.Include), value.Value)
		}
	}
	found, err := describe(ctx, in)
	if err != nil {
		// The other items still apply to a sandbox that is made with --no-devcontainer.
		in.Report.Warn("%v", err)
	}
	return slices.Concat(found.imageItems(ctx), found.featuresItems(ctx), found.pullItems(), found.packagesItems(),
		found.limitItems(), found.samePortItems()), context.Cause(ctx)
}

func (d *description) imageItems(ctx context.Context) (request config.Request) {
	var images []imageRequest
	if d.spec != nil {
		images = append(images, devcontainerImage(d.spec, d.in.Tree))
	}
	for _, service := range d.services {
		images = append(images, serviceImage(service))
	}
	for _, image := range images {
		switch {
		case ctx.Err() != nil:
		case image.build == nil && image.variable != "":
			request = append(request, image.nameItem())
		case image.build != nil && image.source.Repository:
			// A service that can't be built may be one that never runs.
			if item, err := image.buildItem(ctx); err != nil {
				d.in.Report.Warn("%v", err)
			} else {
				request = append(request, item)
			}
		}
	}
	return request
}

// packagesItems has an item for each image of the repository's that may get packages.
func (d *description) packagesItems() (request config.Request) {
	cfg := d.in.Config
	isPackage := func(v config.Value) bool { return v.Key == "packages" }
	if len(cfg.Config.Packages) == 0 && !slices.ContainsFunc(cfg.Withheld, isPackage) {
		return nil
	}
	if cfg.SetByRepository("image") {
		return config.Request{packagesItem(config.ProjectFile, cfg.Config.Image)}
	}
	if d.spec != nil && d.spec.Image != "" {
		request = append(request, packagesItem(d.spec.File, d.spec.Image))
	}
	for _, service := range d.services {
		if service.Name == d.choice.Dev && service.Build == nil {
			request = append(request, packagesItem(service.Source.Label, service.Image))
		}
	}
	return request
}

func (d *description) limitItems() (request config.Request) {
	count, hasPorts := 0, d.spec != nil && len(d.spec.Ports)+len(d.spec.PortsAttributes.Automatic()) > 0
	for _, service := range d.services {
		if service.Source.Repository && service.Name != d.choice.Dev {
			count++
		}
		hasPorts = hasPorts || service.Source.Repository && len(service.Ports) > 0
	}
	if count > 1 {
		request = append(request, fullLimitsItem())
	}
	if hasPorts && d.in.Config.Config.Network.Mode == network.None {
		request = append(request, offlinePortsItem())
	}
	return request
}
