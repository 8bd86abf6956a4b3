package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"foundry/credentials"
	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/image"
	"foundry/internal/project"
	"foundry/internal/project/devcontainer"
	"foundry/internal/record"
	"foundry/network"
)

// readProject reads the devcontainer, the compose files and the set-up keys into the settings.
func (p *Plan) readProject(ctx context.Context, resolved config.Result) error {
	host, request, s := p.Box.Host, p.Request, &p.Box.Settings
	given, err := ParseVariables(request.Env)
	if err != nil {
		return err
	}
	p.project, err = project.Read(ctx, project.Input{
		Options: request.Options, Source: p.Box.Source, Tree: p.base.tree, Config: resolved,
		Env: given, Image: request.Image, Workdir: s.Workdir, WorkdirFromFlag: request.Workdir != "",
		Mounts: s.Mounts, Copies: p.copies, MoreFiles: p.getsMoreFiles(),
		Limits: record.ServiceLimits(p.Box), Offline: s.Gateway.Mode == network.None,
		CheckPath: request.pathCheck(p.Box, p.Config), Trust: p.trust, Report: host.Report,
	})
	if err != nil {
		return err
	}
	s.Image, s.Workdir, s.Project = p.project.Image, p.project.Workdir, p.project.Setup
	return nil
}

// getsMoreFiles reports whether a mount, a copy or an uncommitted change may add to the commit's files.
func (p *Plan) getsMoreFiles() bool {
	return len(p.Box.Settings.Mounts)+len(p.copies) > 0 || p.Request.Dirty
}

// applyImages gets the services' images, and works out what depends on them and on the sandbox's own.
func (p *Plan) applyImages(ctx context.Context) error {
	s := &p.Box.Settings
	if err := p.addImageVolumes(); err != nil {
		return err
	}
	for i := range p.project.Setup.Services {
		service := &p.project.Setup.Services[i]
		if _, err := ObtainServiceImage(ctx, p.Box, p.Config, service); err != nil {
			return err
		}
		declared, err := imageConfig(ctx, p.Box, service.ImageID)
		if err != nil {
			return err
		}
		p.project.ApplyImage(service, declared)
	}
	s.Project, s.Gateway.Links = p.project.Setup, p.project.Links()
	return p.resolveEnv(func() (backend.ImageConfig, error) { return imageConfig(ctx, p.Box, s.ImageID) })
}

// resolveEnv adds the dev container's variables, which may refer to those that the image declares.
func (p *Plan) resolveEnv(declared func() (backend.ImageConfig, error)) (err error) {
	s := &p.Box.Settings
	s.Env, err = p.project.Env(s.Env, func() (config.Variables, error) {
		fromImage, err := declared()
		inherited := config.Variables{}
		maps.Copy(inherited, fromImage.Env)
		maps.Copy(inherited, environment(p.Box, p.Runtime.image))
		return inherited, err
	})
	if err != nil {
		return err
	}
	return checkSecrets(*s, p.knownSecrets())
}

// SetupCommands returns what runs in the new sandbox, stage by stage.
func (p *Plan) SetupCommands() []devcontainer.Stage {
	return slices.Concat(p.project.Create, p.project.Setup.Start)
}

// checkSecrets refuses settings that would carry a real credential into the sandbox or a service.
func checkSecrets(settings record.Settings, known credentials.Secrets) error {
	for _, s := range settings.Project.Services {
		if err := CheckNoSecret(s.Env, known); err != nil {
			return fmt.Errorf("service %s: %w", s.Name, err)
		}
		if credential, found := known.FoundIn(fmt.Sprint(s.Entrypoint, s.Command, s.Health, s.Copies, s.Build)); found {
			return fault.New(fault.Refused, "service %s would get the real value of %s", s.Name, credential).
				Hint("leave it out: a service has no way out to use it")
		}
	}
	return CheckNoSecret(settings.Env, known)
}

// explainImage adds the ways around a devcontainer's image that can't be used.
func (p *Plan) explainImage(err error) error {
	if !p.project.ImageFromDevcontainer || fault.CodeOf(err) != image.CodeUnavailable {
		return err
	}
	return fault.New(image.CodeUnavailable, "the devcontainer's image: %w", err).
		Hint("it needs sh and git, and a `docker pull` first if it is behind a login; " +
			"--image takes its place, and --no-devcontainer leaves the whole file out")
}
