package image

import (
	"context"
	"encoding/pem"
	"os"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/image/imagebuild"
	"foundry/internal/image/registries"
	"foundry/templates"
)

// DefaultName returns the tag of the default image. It changes with the
// Dockerfile and the base, which is what has the image built again.
func DefaultName(settings config.Build) (string, error) {
	_, digest, err := templates.ImageContext(templates.ImageOptions{Base: settings.BaseImage})
	return backend.ImageRepository + ":" + digest, err
}

// BuildDefault builds the default image, unless it exists and rebuild is false.
func (s Store) BuildDefault(ctx context.Context, rebuild bool) (Image, error) {
	name, err := DefaultName(s.Settings)
	if err != nil {
		return Image{}, err
	}
	request := backend.Build{Tag: name, NoCache: rebuild}
	built, err := s.buildOnce(ctx, "default", "the image", request, func(request *backend.Build) error {
		options, err := s.defaultOptions(ctx)
		if err != nil {
			return err
		}
		files, _, err := templates.ImageContext(options)
		if err != nil {
			return err
		}
		s.Report.Step("Building the image %s, which takes a few minutes, once", name)
		request.Context, err = imagebuild.PackTexts(files)
		return err
	})
	if fault.CodeOf(err) == backend.CodeRefused {
		return built, fault.New(CodeUnavailable, "%w", err).
			Hint("the settings build.base_image and build.network change how it is built; --image uses another image")
	}
	return built, err
}

// defaultOptions lets the build reach npm the way the host does.
func (s Store) defaultOptions(ctx context.Context) (templates.ImageOptions, error) {
	options := templates.ImageOptions{Base: s.Settings.BaseImage}
	found, err := registries.OnHost(ctx, s.Home, os.Environ())
	if err != nil {
		return options, err
	}
	for _, registry := range found {
		if registry.Kind == "npm" && options.NPMRegistry == "" {
			options.NPMRegistry = registry.URL
		}
	}
	for _, variable := range []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"} {
		if path := s.Getenv(variable); path != "" {
			bundle, err := os.ReadFile(path)
			if err != nil {
				return options, fault.New(fault.Config, "read %s: %w", variable, err).
					Hint("point it at a file of certificates, or unset it")
			}
			options.CABundle = append(options.CABundle, certificatesOnly(bundle)...)
		}
	}
	return options, nil
}

// certificatesOnly leaves out any private key that shares the file.
func certificatesOnly(bundle []byte) (certificates []byte) {
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return certificates
}
