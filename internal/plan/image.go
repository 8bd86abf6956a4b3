package plan

import (
	"context"
	"encoding/pem"
	"errors"
	"os"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/image/registries"
	"foundry/internal/record"
	"foundry/state"
	"foundry/templates"
)

// CodeImage is the code of an image that can't be had, or can't serve.
const CodeImage fault.Code = "image_unavailable"

func imageOptions(cfg config.Config) templates.ImageOptions {
	return templates.ImageOptions{Base: cfg.Build.BaseImage}
}

// DefaultImage returns the tag of the default image. It changes with the
// Dockerfile and the base, which is what has the image built again.
func DefaultImage(cfg config.Config) (string, error) {
	_, digest, err := templates.ImageContext(imageOptions(cfg))
	return backend.ImageRepository + ":" + digest, err
}

// Image is an image in the engine.
type Image struct {
	Name  string `json:"image"`
	ID    string `json:"id"`
	Built bool   `json:"built"` // by this call
}

// imagesOf returns the images of the sandbox's back end.
func imagesOf(ctx context.Context, box *record.Sandbox) (backend.Builder, error) {
	engine, err := box.Engine(ctx)
	if err != nil {
		return nil, err
	}
	return backend.As[backend.Builder](engine)
}

// BuildImage builds the default image, unless it exists and rebuild is false.
func BuildImage(ctx context.Context, host *record.Host, on backend.Backend, cfg config.Config, rebuild bool) (Image, error) {
	builder, err := backend.As[backend.Builder](on)
	if err != nil {
		return Image{}, err
	}
	return buildImage(ctx, host, builder, cfg, rebuild)
}

func buildImage(ctx context.Context, host *record.Host, engine backend.Builder, cfg config.Config, rebuild bool) (image Image, err error) {
	if image.Name, err = DefaultImage(cfg); err != nil {
		return image, err
	}
	if image.ID, err = engine.ImageID(ctx, image.Name); err != nil || image.ID != "" && !rebuild {
		return image, err
	}
	if err := host.Home.Create(); err != nil {
		return image, err
	}
	lock, err := state.Acquire(ctx, host.Home.Lock("image", "default"), host.Report.Waiting("another foundry that is building the image"))
	if err != nil {
		return image, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if image.ID, err = engine.ImageID(ctx, image.Name); err != nil || image.ID != "" && !rebuild {
		return image, err
	}
	options, err := buildOptions(ctx, host, cfg)
	if err != nil {
		return image, err
	}
	request := backend.Build{Tag: image.Name, Network: cfg.Build.Network, Home: host.Home.ID(), NoCache: rebuild}
	if request.Context, _, err = templates.ImageContext(options); err != nil {
		return image, err
	}
	host.Report.Step("Building the image %s, which takes a few minutes, once", image.Name)
	if err := engine.Build(ctx, request, host.Report); fault.CodeOf(err) == backend.CodeRefused {
		return image, fault.New(CodeImage, "%w", err).
			Hint("the settings build.base_image and build.network change how it is built; --image uses another image")
	} else if err != nil {
		return image, err
	}
	image.Built = true
	image.ID, err = engine.ImageID(ctx, image.Name)
	return image, err
}

// buildOptions lets the build reach npm the way the host does.
func buildOptions(ctx context.Context, host *record.Host, cfg config.Config) (templates.ImageOptions, error) {
	options := imageOptions(cfg)
	found, err := registries.OnHost(ctx, host.Home, os.Environ())
	if err != nil {
		return options, err
	}
	for _, registry := range found {
		if registry.Kind == "npm" && options.NPMRegistry == "" {
			options.NPMRegistry = registry.URL
		}
	}
	for _, variable := range []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"} {
		if path := host.Getenv(variable); path != "" {
			bundle, err := os.ReadFile(path) //nolint:forbidigo // The user's own file, which is often a symlink.
			if err != nil {
				return options, fault.New(fault.Config, "read %s: %w", variable, err).Hint("point it at a file of certificates, or unset it")
			}
			options.CABundle = append(options.CABundle, certificatesOnly(bundle)...)
		}
	}
	return options, nil
}

// obtainImage makes sure that the engine has the sandbox's image. One that the
// sandbox has run before is preferred to whatever its tag means now.
func obtainImage(ctx context.Context, box *record.Sandbox, engine backend.Builder, cfg config.Config) error {
	s := &box.Settings
	if s.Image != "" {
		tagged, err := engine.ImageID(ctx, s.Image)
		if err != nil {
			return unavailable(s.Image, err)
		}
		if s.ImageID != "" && tagged != s.ImageID {
			if earlier, err := engine.ImageID(ctx, s.ImageID); err != nil || earlier != "" {
				return err
			}
		}
		if s.ImageID = tagged; tagged != "" {
			return nil
		}
	}
	if s.Project.Build != nil {
		id, err := buildRecipe(ctx, box, engine, cfg, *s.Project.Build, s.Image)
		s.ImageID = id
		return err
	}
	if s.Image == "" || strings.HasPrefix(s.Image, backend.ImageRepository+":") {
		image, err := buildImage(ctx, box.Host, engine, cfg, false)
		s.Image, s.ImageID = image.Name, image.ID
		return err
	}
	box.Host.Report.Step("Pulling %s", s.Image)
	err := engine.Pull(ctx, s.Image, box.Host.Report)
	if err == nil {
		s.ImageID, err = engine.ImageID(ctx, s.Image)
	}
	return unavailable(s.Image, err)
}

func unavailable(image string, err error) error {
	if fault.CodeOf(err) != backend.CodeRefused {
		return err
	}
	return fault.New(CodeImage, "%w", err).Hint("check the name; if it needs a login, run `docker pull %s` first", image)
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
