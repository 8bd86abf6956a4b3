package image

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"strings"

	"golang.org/x/sync/errgroup"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/image/imagebuild"
	"foundry/internal/image/oci"
)

const untrustedHint = "check the name; a repository's image gets your registry login and your proxy only with --trust"

func (s Store) user() oci.User { return oci.User{Getenv: s.Getenv, Report: s.Report} }

func (s Store) pull(ctx context.Context, r Request) (Image, error) {
	if registry, ok := s.Backend.(*Registry); ok {
		return registry.find(ctx, r)
	}
	engine := s.Backend.(backend.Builder)
	s.Report.Step("Pulling %s", r.Name)
	request := backend.Pull{Name: r.Name, Platform: r.Platform}
	if r.AsUser {
		request.Login = s.user().Login(ctx, r.Name)
	}
	err := engine.Pull(ctx, request, s.Report)
	if fault.CodeOf(err) == backend.CodeRefused && request.Login != (backend.Login{}) {
		// A registry refuses a login that has expired even for a public image.
		if engine.Pull(ctx, backend.Pull{Name: r.Name, Platform: r.Platform}, s.Report) == nil {
			s.Report.Warn("%s is pulled without your login, with which that failed: %v", r.Name, err)
			err = nil
		}
	}
	refused := fault.CodeOf(err) == backend.CodeRefused
	switch {
	case refused && r.AsUser && s.user().Proxied(r.Name):
		if failure := s.pullThroughProxy(ctx, request); failure == nil {
			err = nil
		} else {
			err = fmt.Errorf("%w; and through your proxy: %w", err, failure)
		}
	case refused && !r.AsUser && s.user().HasAccess(r.Name):
		return Image{}, fault.New(CodeUnavailable, "%w", err).Hint(untrustedHint)
	}
	if err != nil {
		return Image{}, unavailable(r.Name, err)
	}
	return s.find(ctx, r.Name)
}

// pullThroughProxy fetches an image on the host, since an engine can't be told a proxy for one pull.
func (s Store) pullThroughProxy(ctx context.Context, request backend.Pull) error {
	engine, ok := s.Backend.(interface {
		backend.Loader
		Facts(context.Context) (backend.Facts, error)
	})
	if !ok {
		return fault.New(fault.Engine, "this back end can't load images")
	}
	facts, err := engine.Facts(ctx)
	if err != nil {
		return err
	}
	s.Report.Step("Pulling %s through your proxy", request.Name)
	group, ctx := errgroup.WithContext(ctx)
	from, to := io.Pipe()
	group.Go(func() error {
		// With an error, the reader ends by ctx: the engine's complaint of half an archive would hide the cause.
		stop := context.AfterFunc(ctx, func() { to.CloseWithError(context.Cause(ctx)) })
		if err := s.user().Save(ctx, request.Name, cmp.Or(request.Platform, "linux/"+facts.Arch), to); err != nil {
			return err
		}
		stop()
		return to.Close()
	})
	group.Go(func() error { return engine.Load(ctx, struct{ io.Reader }{from}, s.Report) })
	return group.Wait()
}

// matchPlatform pulls an image again if the one that the back end has is for another platform.
func (s Store) matchPlatform(ctx context.Context, r Request, found Image) (Image, error) {
	declared, err := s.Backend.ImageConfig(ctx, found.ID)
	if err != nil || strings.HasPrefix(r.Platform+"/", declared.Platform+"/") {
		return found, err
	}
	pulled, err := s.pull(ctx, r)
	if fault.CodeOf(err) != CodeUnavailable {
		return pulled, err
	}
	s.Report.Warn("%s can't be had for %s, so the one for %s is used: %v", r.Name, r.Platform, declared.Platform, err)
	return found, nil
}

// build gives a build the user's proxy, and first pulls the images that it needs with their logins.
func (s Store) build(ctx context.Context, request backend.Build) error {
	if registry, ok := s.Backend.(*Registry); ok {
		request.Platform = cmp.Or(request.Platform, registry.platform().String())
		create := func(builder Store) error { return builder.build(ctx, request) }
		_, err := s.Publish(ctx, registry, request.Tag, create)
		return err
	}
	needs, err := imagebuild.ReadNeeds(request)
	if err != nil {
		return err
	}
	request.Heredocs, request.OwnSyntax = needs.Heredocs, needs.Syntax != ""
	if request.OwnSyntax {
		err := s.pullIfMissing(ctx, backend.Pull{Name: needs.Syntax})
		if fault.CodeOf(err) == CodeUnavailable {
			s.Report.Warn("the engine reads the Dockerfile by itself, as its syntax can't be had: %v", err)
			request.OwnSyntax = false
			request.Context, err = imagebuild.WithoutSyntax(request)
		}
		if err != nil {
			return err
		}
	}
	// The builder has the last word on which images it needs.
	var missing error
	for _, image := range needs.Images {
		if err := s.pullIfMissing(ctx, image); fault.CodeOf(err) == CodeUnavailable {
			missing = err
			break
		} else if err != nil {
			return err
		}
	}
	args := s.user().ProxyArgs(request.Network, needs.Args)
	maps.Copy(args, request.Args)
	request.Args = args
	err = s.Backend.(backend.Builder).Build(ctx, request, s.Report)
	if missing != nil && fault.CodeOf(err) == backend.CodeRefused {
		return fault.New(backend.CodeRefused, "%w\nbefore that: %w", err, missing).
			Hint("%s", cmp.Or(fault.HintOf(err), fault.HintOf(missing)))
	}
	return err
}

func (s Store) pullIfMissing(ctx context.Context, image backend.Pull) error {
	id, err := s.Backend.ImageID(ctx, image.Name)
	if err != nil || id != "" {
		return unavailable(image.Name, err)
	}
	_, err = s.pull(ctx, Request{Name: image.Name, Platform: image.Platform, AsUser: true})
	return err
}

func unavailable(name string, err error) error {
	if fault.CodeOf(err) != backend.CodeRefused {
		return err
	}
	return fault.New(CodeUnavailable, "%w", err).
		Hint("check the name; if it needs a login, run `docker login`, or `docker pull %s` first", name)
}
