package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/project/devcontainer"
	"foundry/internal/project/fileset"
	"foundry/internal/project/services"
	"foundry/state"
)

// adoptDevcontainer applies what describes the dev container: compose services, then devcontainer.json.
func (p *Plan) adoptDevcontainer(ctx context.Context, found described, dev []services.Service) error {
	spec, needs := found.spec, &p.Box.Settings.Project
	if spec == nil && len(dev) == 0 {
		return nil
	}
	p.Needs.containerEnv = map[string]string{}
	var image wanted
	var mountedAt string
	var volumes []services.Volume
	for _, service := range dev {
		if err := cmp.Or(checkPorts(len(service.Ports)), checkVolumes(len(volumes)+len(service.Volumes))); err != nil {
			return fmt.Errorf("%s: %w", service.Source.Label, err)
		}
		p.remark(service.Source.Label+": service "+service.Name, service.Refused, service.Rewritten, service.Ignored)
		maps.Copy(p.Needs.containerEnv, service.Env)
		needs.Aliases = append(needs.Aliases, service.Aliases...)
		volumes, mountedAt = append(volumes, service.Volumes...), cmp.Or(service.Workspace, mountedAt)
		for _, port := range service.Ports {
			p.forward(port.Target, service.Source.Repository)
		}
		if service.Image != "" || service.Build != nil {
			image = wantedBy(service)
		}
	}
	if spec == nil {
		p.adoptVolumes(volumes, cmp.Or(mountedAt, hostpath.Workspace))
		return nil
	}
	if err := cmp.Or(checkPorts(len(spec.Ports)), checkVolumes(len(spec.Volumes))); err != nil {
		return fmt.Errorf("%s: %w", spec.File, err)
	}
	p.Box.Host.Report.Note("using %s", spec.File)
	p.remark(spec.File, spec.Refused, spec.Rewritten, spec.Ignored)
	maps.Copy(p.Needs.containerEnv, spec.ContainerEnv)
	p.Needs.remoteEnv, p.Needs.file = spec.RemoteEnv, spec.File
	for _, volume := range spec.Volumes {
		volumes = append(volumes, services.Volume{Name: cmp.Or(volume.Name, volume.Target), Target: volume.Target})
	}
	p.adoptVolumes(volumes, p.adoptWorkspace(spec, mountedAt))
	p.adoptPorts(spec)
	if image.source == nil {
		image = found.devcontainerImage(fileset.Commit{Tree: p.tree})
	}
	withheld, err := p.adoptImage(ctx, image)
	if err != nil {
		return fault.New(fault.CodeOf(err), "%w", err).Hint("%s", cmp.Or(fault.HintOf(err), skipDevcontainer))
	}
	if !withheld {
		p.Needs.Setup, needs.Start = spec.Create, spec.Start
	} else if len(spec.Create)+len(spec.Start) > 0 {
		p.Box.Host.Report.Warn("the commands in %s are left out with the image that they are meant for", spec.File)
	}
	return nil
}

// remark names, once, what a file doesn't get as it asked for it.
func (p *Plan) remark(subject string, refused, rewritten, ignored []string) {
	report := p.Box.Host.Report
	if len(refused) > 0 {
		report.Warn("%s: refused, to keep the sandbox closed: %s", subject, strings.Join(refused, ", "))
	}
	// A range of UDP ports has thousands.
	const mostNamed = 32
	if more := len(ignored) - mostNamed; more > 0 {
		ignored = append(ignored[:mostNamed:mostNamed], fmt.Sprintf("and %d more", more))
	}
	if len(ignored) > 0 {
		rewritten = append(rewritten, "ignored: "+strings.Join(ignored, ", "))
	}
	if len(rewritten) > 0 {
		report.Note("%s: %s", subject, strings.Join(rewritten, "; "))
	}
}

// adoptImage lets the devcontainer's image take the place of the user's usual one.
func (p *Plan) adoptImage(ctx context.Context, image wanted) (withheld bool, err error) {
	s := &p.Box.Settings
	if image.image == "" && image.build == nil {
		return false, nil
	}
	if p.Request.Image != "" || slices.ContainsFunc(p.Config.Values, func(v config.Value) bool {
		return v.Key == "image" && v.Layer != config.BuiltIn && v.Layer != config.User
	}) {
		p.Box.Host.Report.Note("the image %s takes the place of the one in %s", s.Image, image.source.Label)
		return false, nil
	}
	name, err := p.permit(ctx, image)
	if err != nil || name == "" {
		return true, err
	}
	s.Image, s.Project.Build, p.Needs.ownImage = name, image.build, true
	return false, nil
}

// adoptWorkspace returns the folder at which the devcontainer expects the top of the repository.
func (p *Plan) adoptWorkspace(spec *devcontainer.Spec, mountedAt string) (top string) {
	top = cmp.Or(mountedAt, hostpath.Workspace)
	folder := path.Clean(cmp.Or(spec.WorkspaceFolder, top))
	if !state.Within(folder, top) {
		top = cmp.Or(mountedAt, folder)
	} else if below := strings.TrimPrefix(folder, top+"/"); p.tree.HasFolder(below) {
		if s := &p.Box.Settings; s.Workdir == "." && p.Request.Workdir == "" {
			s.Workdir = below
		}
		for _, stage := range slices.Concat(spec.Create, spec.Start) {
			for i := range stage {
				stage[i].Dir = path.Join(hostpath.Workspace, below)
			}
		}
	}
	if top != hostpath.Workspace {
		p.Box.Host.Report.Note("%s: the repository is at %s, in place of %s", spec.File, hostpath.Workspace, top)
	}
	return top
}

func (p *Plan) adoptVolumes(volumes []services.Volume, top string) {
	for _, volume := range volumes {
		for _, prefix := range []string{top, "/workspaces/" + p.Mirror.Source.Name} {
			if below, ok := strings.CutPrefix(volume.Target, prefix+"/"); ok {
				volume.Target = below
			}
		}
		volume.Target = hostpath.GuestPath(volume.Target)
		if err := p.addVolume(volume); err != nil {
			p.Box.Host.Report.Warn("a volume is left out: %v", err)
		}
	}
}

func (p *Plan) adoptPorts(spec *devcontainer.Spec) {
	running := p.Box.Settings.Project.Services
	for _, port := range spec.Ports {
		at := slices.IndexFunc(running, func(s services.Service) bool { return s.Name == port.Service })
		switch {
		case port.Service == "", port.Service == backend.MainName:
			p.forward(port.Number, true)
		case at < 0:
			p.Box.Host.Report.Warn("%s: port %d is not forwarded, since no service %s runs", spec.File, port.Number, port.Service)
		case !slices.ContainsFunc(running[at].Ports, func(published services.Port) bool { return published.Target == port.Number }):
			p.publish(port.Service, services.Port{Published: port.Number, Target: port.Number}, true)
		}
	}
}

// unvouchedImage reports whether a devcontainer named the image. One that it builds has been trusted.
func (p *Plan) unvouchedImage() bool { return p.Needs.ownImage && p.Box.Settings.Project.Build == nil }

// blameImage adds the ways around a devcontainer's image that can't serve.
func (p *Plan) blameImage(err error) error {
	if !p.Needs.ownImage || fault.CodeOf(err) != CodeImage {
		return err
	}
	return fault.New(CodeImage, "the devcontainer's image: %w", err).
		Hint("it needs sh and git, and a `docker pull` first if it is behind a login; --image takes its place, and --no-devcontainer leaves the whole file out")
}
