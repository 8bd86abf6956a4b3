package image

import (
	"context"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/image/imagebuild"
	"foundry/templates"
)

// DefaultName returns the tag of the default image. It changes with the
// Dockerfile and the base, which is what has the image built again.
func DefaultName(settings config.Build) (string, error) {
	_, digest, err := templates.DefaultDockerfile(settings.BaseImage)
	return backend.ImageRepository + ":" + digest, err
}

// BuildDefault builds the default image, unless it exists and rebuild is false.
func (s Store) BuildDefault(ctx context.Context, rebuild bool) (Image, error) {
	dockerfile, digest, err := templates.DefaultDockerfile(s.Settings.BaseImage)
	if err != nil {
		return Image{}, err
	}
	request := backend.Build{Tag: backend.ImageRepository + ":" + digest, NoCache: rebuild}
	built, err := s.buildOnce(ctx, "default", "the image", request, func(request *backend.Build) (err error) {
		s.Report.Step("Building the image %s, which takes a minute or two, once", request.Tag)
		request.Context, err = imagebuild.PackTexts(map[string]string{"Dockerfile": dockerfile})
		return err
	})
	if fault.CodeOf(err) == backend.CodeRefused {
		return built, fault.New(CodeUnavailable, "%w", err).
			Hint("the settings build.base_image and build.network change how it is built; --image uses another image")
	}
	return built, err
}
