package project

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/parse"
	"foundry/internal/project/devcontainer"
	"foundry/internal/project/services"
	"foundry/state"
)

// addDevContainer applies what describes the sandbox's own container: compose services, then spec, which may be nil.
func (p *Project) addDevContainer(ctx context.Context, spec *devcontainer.Spec, dev []services.Service) error {
	if spec == nil && len(dev) == 0 {
		return nil
	}
	p.env = &variables{container: map[string]string{}}
	var image imageRequest
	var mountedAt string
	var volumes []services.Volume
	for _, service := range dev {
		volumes, mountedAt = append(volumes, service.Volumes...), cmp.Or(service.Workspace, mountedAt)
		if err := cmp.Or(checkPorts(len(service.Ports)), checkVolumes(len(volumes))); err != nil {
			return fmt.Errorf("%s: %w", service.Source.Label, err)
		}
		if service.Platform != "" {
			// The guest and the tools that foundry adds are for the engine's CPU.
			service.Ignored = append(slices.Clip(service.Ignored), "platform")
		}
		reportService(p.in.Report, service)
		p.containerUser = cmp.Or(service.User, p.containerUser)
		maps.Copy(p.env.container, service.Env)
		p.Setup.Aliases = append(p.Setup.Aliases, service.Aliases...)
		for _, port := range service.Ports {
			p.ports.forward(port.Target, service.Source.Repository)
		}
		if service.Image != "" || service.Build != nil {
			image = serviceImage(service)
			image.platform = ""
		}
	}
	if spec == nil {
		p.addDevVolumes(volumes, cmp.Or(mountedAt, hostpath.Workspace))
		return nil
	}
	if err := cmp.Or(checkPorts(len(spec.Ports)), checkVolumes(len(spec.Volumes))); err != nil {
		return fmt.Errorf("%s: %w", spec.File, err)
	}
	p.in.Report.Note("using %s", spec.File)
	reportChanges(p.in.Report, spec.File, spec.Refused, spec.Rewritten, spec.Ignored)
	maps.Copy(p.env.container, spec.ContainerEnv)
	p.env.remote, p.env.file = spec.RemoteEnv, spec.File
	p.top, p.containerUser = p.useWorkspaceFolder(spec, mountedAt), cmp.Or(spec.ContainerUser, p.containerUser)
	p.addDevVolumes(append(volumes, volumesOf(spec)...), p.top)
	maps.Copy(p.ports.attributes, spec.PortsAttributes)
	p.ports.addDevcontainer(spec, p.Setup.Services)
	if image.source == nil {
		image = devcontainerImage(spec, p.in.Tree)
	}
	withheld, err := p.useImage(ctx, image)
	if err != nil {
		return fault.New(fault.CodeOf(err), "%w", err).Hint("%s", cmp.Or(fault.HintOf(err), devcontainerHint))
	}
	if !withheld {
		p.spec, p.Create, p.Setup.Start = spec, spec.Create, spec.Start
	} else if len(spec.Create)+len(spec.Start) > 0 {
		p.in.Report.Warn("the commands in %s are left out with the image that they are meant for", spec.File)
	}
	return nil
}

// useImage lets the devcontainer's image replace the user's usual one, but not one chosen for this project.
func (p *Project) useImage(ctx context.Context, image imageRequest) (withheld bool, err error) {
	if image.name == "" && image.build == nil {
		return false, nil
	}
	if p.in.Image != "" || slices.ContainsFunc(p.in.Config.Values, func(v config.Value) bool {
		return v.Key == "image" && v.Layer != config.BuiltIn && v.Layer != config.User
	}) {
		p.in.Report.Note("the image %s takes the place of the one in %s", p.Image, image.source.Label)
		p.imageReplaced = true
		return false, nil
	}
	name, err := image.allowedName(ctx, p.in)
	if err != nil || name == "" {
		return true, err
	}
	p.Image, p.Setup.Build, p.ImageFromDevcontainer = name, image.build, true
	return false, nil
}

// useWorkspaceFolder has commands start in the devcontainer's workspaceFolder, if the repository
// has that. It returns the folder at which the devcontainer expects the top of the repository.
func (p *Project) useWorkspaceFolder(spec *devcontainer.Spec, mountedAt string) (top string) {
	top = cmp.Or(mountedAt, hostpath.Workspace)
	folder := path.Clean(cmp.Or(spec.WorkspaceFolder, top))
	if !state.Within(folder, top) {
		top = cmp.Or(mountedAt, folder)
	} else if below := strings.TrimPrefix(folder, top+"/"); p.in.Tree.HasFolder(below) {
		if p.Workdir == "." && !p.in.WorkdirFromFlag {
			p.Workdir = below
		}
		p.commandDir = path.Join(hostpath.Workspace, below)
		for _, stage := range slices.Concat(spec.Create, spec.Start) {
			for i := range stage {
				stage[i].Dir = p.commandDir
			}
		}
	}
	if top != hostpath.Workspace {
		p.in.Report.Note("%s: the repository is at %s, in place of %s", spec.File, hostpath.Workspace, top)
	}
	return top
}

// variables are a devcontainer's containerEnv and remoteEnv. They may refer to
// the image's variables, so they are expanded only once the image is there.
type variables struct {
	container map[string]string
	remote    map[string]*string
	// file is the devcontainer's, or "".
	file string
}

// Env returns the sandbox's variables: the dev container's, with chosen, those of the config and the flags, over
// them. It expands ${containerEnv:NAME} there and in the project's commands. inherited returns the variables
// that the container has in any case, and is called only if something describes the dev container.
func (p *Project) Env(chosen config.Variables, inherited func() (config.Variables, error)) (config.Variables, error) {
	if p.env == nil {
		return chosen, nil
	}
	inContainer, err := inherited()
	if err != nil {
		return nil, err
	}
	var budget parse.Budget
	expand := func(text string) string { return devcontainer.InContainer(text, inContainer, &budget) }
	env := config.Variables{}
	for name, value := range p.env.container {
		env[name] = expand(value)
	}
	maps.Copy(inContainer, env)
	maps.Copy(inContainer, chosen)
	for name, value := range p.env.remote {
		if delete(env, name); value != nil {
			env[name] = expand(*value)
		}
	}
	for _, command := range slices.Concat(slices.Concat(p.Create, p.Setup.Start)...) {
		for i, word := range command.Args {
			command.Args[i] = expand(word)
		}
	}
	if err := budget.Err(); err != nil {
		return nil, fault.New(fault.Config, "%s: %w", cmp.Or(p.env.file, "the project's settings"), err)
	}
	// The home is foundry's to choose, since the image's own is read-only.
	delete(env, "HOME")
	maps.Copy(env, chosen)
	if err := env.Validate(); err != nil {
		return nil, fault.New(fault.Config, "the devcontainer's variables: %w", err)
	}
	return env, nil
}
