package oci

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const maxConfig = 4 << 20

// ErrNoImage is in the error of a registry that has answered, and lacks the image or doesn't show it to this user.
var ErrNoImage = errors.New("its registry has no such image, or wants a login")

// Resolve returns the name, with a digest, of what an image's name means now. Docker Hub doesn't count it as a pull.
func (u User) Resolve(ctx context.Context, image string) (pinned string, err error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return "", err
	}
	err = u.withRegistry(ctx, ref, answerTimeout, func(options ...remote.Option) error {
		found, err := remote.Head(ref, options...)
		if err != nil {
			return err
		}
		repository := ref.Context().Name()
		// A node's list of mirrors knows Docker Hub by this name.
		if ref.Context().RegistryStr() == name.DefaultRegistry {
			repository = "docker.io/" + ref.Context().RepositoryStr()
		}
		pinned = repository + "@" + found.Digest.String()
		return nil
	})
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		switch refusal.StatusCode {
		case http.StatusNotFound, http.StatusUnauthorized, http.StatusForbidden:
			err = ErrNoImage
		}
	}
	return pinned, err
}

// Config fetches what an image says of its containers, and none of its layers.
func (u User) Config(ctx context.Context, image string, platform v1.Platform) (config *v1.ConfigFile, err error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return nil, err
	}
	err = u.withRegistry(ctx, ref, fetchTimeout, func(options ...remote.Option) error {
		found, err := remote.Image(ref, append(options, remote.WithPlatform(platform))...)
		if err != nil {
			return err
		}
		manifest, err := found.Manifest()
		if err != nil {
			return err
		}
		if size := manifest.Config.Size; size < 0 || size > maxConfig {
			return fmt.Errorf("its config is larger than %d MiB", maxConfig>>20)
		}
		config, err = found.ConfigFile()
		return err
	})
	return config, err
}
