package image

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/image/features"
	"foundry/internal/image/imagebuild"
	"foundry/state"
)

const pinsVersion = 1

// storedPins is what the Features of one trusted recipe were when they were first fetched. It lies with the
// grants and not in the cache, so that a tag which has moved never changes what that trust builds.
type storedPins struct {
	Version int                     `json:"version"`
	Pins    map[string]features.Pin `json:"pins"`
}

// addFeatures returns an image that keeps the name of base, and has the Features too. It pins them in the recipe.
func (s Store) addFeatures(ctx context.Context, base Image, r Request) (Image, error) {
	resolved, err := s.resolveFeatures(ctx, r)
	if err != nil {
		return Image{}, err
	}
	r.Features.Lock = resolved.Pins
	declared, err := s.Backend.ImageConfig(ctx, base.ID)
	if err != nil {
		return Image{}, err
	}
	archive, label, err := resolved.Pack(declared, imagebuild.DockerfileName)
	if err != nil {
		return Image{}, fault.New(CodeUnavailable, "%w", err)
	}
	built, err := s.buildPacked(ctx, imagebuild.Packed{Tar: archive, Args: map[string]string{"BASE": base.ID}},
		backend.Build{Base: base.ID, Labels: map[string]string{features.MetadataLabel: label}},
		"an image with the Features "+strings.Join(resolved.Refs(), ", "))
	built.Name, built.Ref = base.Name, built.ID
	return built, err
}

func (s Store) resolveFeatures(ctx context.Context, r Request) (resolved features.Resolved, err error) {
	repo, err := r.Open("")
	if err != nil {
		return resolved, err
	}
	if err := s.Home.Create(); err != nil {
		return resolved, err
	}
	recipe := *r.Features
	file := s.Home.Path("trust", "features", recipe.Digest+".json")
	waiting := s.Report.Waiting("another foundry that is fetching the Features")
	err = state.WithLock(ctx, s.Home.Lock("image", "features-"+recipe.Digest), waiting, func() error {
		stored, err := state.ReadJSONOr(file, pinsVersion, storedPins{})
		if err != nil {
			return err
		}
		recipe.Lock = map[string]features.Pin{}
		maps.Copy(recipe.Lock, stored.Pins)
		maps.Copy(recipe.Lock, r.Features.Lock)
		resolved, err = recipe.Resolve(ctx, repo, &features.Source{User: s.user(), Cache: s.Home.Cache("features")})
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil && len(stored.Pins) > 0:
			return fault.New(CodeUnavailable, "%w", err).
				Hint("the Features are pinned as they were first fetched; to take today's, delete %s", file)
		case errors.Is(err, features.ErrChanged):
			return fault.New(CodeUnavailable, "%w", err).Hint("if the change is meant, renew devcontainer-lock.json")
		case err != nil:
			return fault.New(CodeUnavailable, "%w", err)
		case len(stored.Pins) > 0 || len(resolved.Pins) == 0:
			return nil
		}
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return err
		}
		return state.WriteJSON(file, storedPins{pinsVersion, resolved.Pins})
	})
	return resolved, err
}
