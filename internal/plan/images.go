package plan

import (
	"cmp"
	"context"
	"maps"
	"os/user"

	"golang.org/x/sync/errgroup"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/image"
	"foundry/internal/image/registries"
	"foundry/internal/progress"
	"foundry/internal/timing"
	"foundry/worktree"
)

// prepareImages gets the images, and works out what depends on them and on this machine.
func (p *Plan) prepareImages(ctx context.Context, hostRegistries func() ([]registries.Registry, error)) error {
	defer timing.Step(ctx, "get the image and relay")()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if p.Runtime, err = PrepareRuntime(ctx, p.Box, p.Config); err != nil {
			return p.explainImage(err)
		}
		for _, shortfall := range p.Runtime.Engine.Shortfalls() {
			p.Box.Host.Report.Warn("%s", shortfall)
		}
		if err := p.applyImages(ctx); err != nil {
			return err
		}
		return p.addRegistries(ctx, hostRegistries)
	})
	var identity worktree.Identity
	group.Go(func() (err error) {
		identity, err = findIdentity(ctx, p.base.mirror, p.Box.Host.Report)
		return err
	})
	err := group.Wait()
	// Not earlier: the other goroutine reads all of the settings.
	p.Box.Settings.Identity = identity
	return err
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

// explainImage adds the ways around a devcontainer's image that can't be used.
func (p *Plan) explainImage(err error) error {
	if !p.project.ImageFromDevcontainer || fault.CodeOf(err) != image.CodeUnavailable {
		return err
	}
	return fault.New(image.CodeUnavailable, "the devcontainer's image: %w", err).
		Hint("it needs sh and git, and a `docker pull` first if it is behind a login; " +
			"--image takes its place, and --no-devcontainer leaves the whole file out")
}

// findIdentity returns whom the sandbox's commits are by: the user, or else a name made from their login.
func findIdentity(ctx context.Context, mirror *worktree.Mirror, report progress.Reporter) (worktree.Identity, error) {
	who, err := mirror.Identity(ctx)
	if err != nil || who.Name != "" && who.Email != "" {
		return who, err
	}
	login := guestUser
	if account, err := user.Current(); err == nil {
		login = account.Username
	}
	who.Name, who.Email = cmp.Or(who.Name, login), cmp.Or(who.Email, login+"@localhost")
	report.Note("git has no user.name and user.email here, so commits are by %s <%s>", who.Name, who.Email)
	return who, nil
}
