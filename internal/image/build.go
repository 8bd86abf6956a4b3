package image

import (
	"cmp"
	"context"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/image/imagebuild"
	"foundry/state"
)

func (s Store) buildRecipe(ctx context.Context, r Request) (Image, error) {
	set, err := r.Open(r.Recipe.Dir)
	if err != nil {
		return Image{}, err
	}
	packed, err := r.Recipe.Pack(ctx, set)
	if err != nil {
		return Image{}, err
	}
	// The name is a digest of the files that the user trusted, so no others are built.
	if imagebuild.TagFor(packed.Digest(), r.Platform) != r.Name {
		const changed = "the image %s is gone, and the files in %s that it was built from have changed"
		return Image{}, fault.New(CodeUnavailable, changed, r.Name, r.Recipe.Dir).
			Hint("bring them back as they were, or make a new sandbox")
	}
	what := cmp.Or(r.Recipe.Dockerfile, "the service's Dockerfile")
	return s.buildPacked(ctx, packed, backend.Build{Platform: r.Platform}, what)
}

// addPackages returns an image that keeps the name of base, and has the packages too.
func (s Store) addPackages(ctx context.Context, base Image, packages []string) (Image, error) {
	packed, err := imagebuild.WithPackages(base.ID, packages)
	if err != nil {
		return Image{}, err
	}
	what := "an image with " + strings.Join(packages, ", ")
	built, err := s.buildPacked(ctx, packed, backend.Build{Base: base.ID}, what)
	built.Name, built.Ref = base.Name, built.ID
	return built, err
}

// buildPacked builds a context unless its image exists. request has what packed doesn't say,
// and what names it in messages.
func (s Store) buildPacked(
	ctx context.Context, packed imagebuild.Packed, request backend.Build, what string,
) (Image, error) {
	request.Tag, request.Context = imagebuild.TagFor(packed.Digest(), request.Platform), packed.Tar
	request.Dockerfile, request.Target, request.Args = imagebuild.DockerfileName, packed.Target, packed.Args
	_, lock, _ := strings.Cut(request.Tag, ":")
	built, err := s.buildOnce(ctx, lock, what, request, func(*backend.Build) error {
		s.Report.Step("Building %s", what)
		return nil
	})
	if fault.CodeOf(err) == backend.CodeRefused {
		return built, fault.New(CodeUnavailable, "%s: %w", what, err).
			Hint("%s", cmp.Or(fault.HintOf(err), "a build runs on the network that build.network names"))
	}
	return built, err
}

// buildOnce builds an image that is missing, or any with request.NoCache. The named lock has one
// of several commands build it for all. That one first calls prepare, which may fill in the request.
func (s Store) buildOnce(
	ctx context.Context, lock, what string, request backend.Build, prepare func(*backend.Build) error,
) (found Image, err error) {
	if found, err = s.find(ctx, request.Tag); err != nil || found.ID != "" && !request.NoCache {
		return found, err
	}
	if err := s.Home.Create(); err != nil {
		return found, err
	}
	waiting := s.Report.Waiting("another foundry that is building " + what)
	err = state.WithLock(ctx, s.Home.Lock("image", lock), waiting, func() (err error) {
		if found, err = s.find(ctx, request.Tag); err != nil || found.ID != "" && !request.NoCache {
			return err
		}
		request.Network, request.Home = s.Settings.Network, s.Home.ID()
		if err := prepare(&request); err != nil {
			return err
		}
		if err := s.build(ctx, request); err != nil {
			return err
		}
		found, err = s.find(ctx, request.Tag)
		found.Built = true
		return err
	})
	return found, err
}
