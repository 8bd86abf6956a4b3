package project

import (
	"context"
	"slices"

	"foundry/internal/cmdrule"
	"foundry/internal/config"
	"foundry/internal/progress"
	"foundry/internal/project/devcontainer"
	"foundry/network"
)

// Trust knows what the user has granted to a repository.
type Trust interface {
	// Status is config.Granted for an item that is granted, by --trust or before.
	Status(item config.Item) (config.Status, error)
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

// Allows reports whether an item is granted. If not, it warns, with a clause that says what is left out and why.
func Allows(trust Trust, item config.Item, report progress.Reporter, clause string) (_ bool, err error) {
	if item.Status, err = trust.Status(item); err == nil && item.Status != config.Granted {
		report.Warn("%s", item.Warning(clause))
	}
	return err == nil && item.Status == config.Granted, err
}

func (in Input) allows(item config.Item, clause string) (bool, error) {
	return Allows(in.Trust, item, in.Report, clause+" until you pass --trust")
}

// granted is allows for a caller that has its own words, or none.
func (in Input) granted(item config.Item) (bool, error) { return Allows(in.Trust, item, nil, "") }

// TrustItems lists what the repository's devcontainer and services may ask trust for, in any profile.
// It also returns the commands that set a sandbox up. in.Config is to be resolved without trust.
func TrustItems(ctx context.Context, in Input) (_ config.Request, commands []config.Value, err error) {
	// Once that is granted too, the repository's files see what its config includes.
	for _, value := range in.Config.Withheld {
		if value.Key == "include" {
			in.Config.Config.Include = append(slices.Clip(in.Config.Config.Include), value.Value.Value)
		}
	}
	found, err := describe(ctx, in)
	if err != nil {
		// The other items still apply to a sandbox that is made with --no-devcontainer.
		in.Report.Warn("%v", err)
	}
	return slices.Concat(found.imageItems(ctx), found.featuresItems(ctx), found.pullItems(), found.packagesItems(),
		found.limitItems(), found.samePortItems()), found.setUpCommands(), context.Cause(ctx)
}

// setUpCommands lists the repository's own, in the order in which they run.
func (d *description) setUpCommands() (commands []config.Value) {
	addKey := func(key string) {
		for _, value := range d.in.Config.Values {
			ofRepository := value.Layer == config.Project || value.Layer == config.Local
			if value.Key == key && ofRepository && (key == "setup" || config.Install(value.Value).Commands() != nil) {
				commands = append(commands, value)
			}
		}
	}
	var spec devcontainer.Spec
	if d.spec != nil {
		spec = *d.spec
	}
	addStages := func(stages []devcontainer.Stage) {
		for _, command := range slices.Concat(stages...) {
			commands = append(commands, NewItem(spec.File, command.Label, cmdrule.Quote(command.Args)).Value)
		}
	}
	addKey("install")
	addStages(spec.Create)
	addKey("setup")
	addStages(spec.Start)
	return commands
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
	isPackage := func(item config.Item) bool { return item.Key == "packages" }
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
