package image

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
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
// One that can't be fetched or installed is taken out of the recipe, with a warning.
func (s Store) addFeatures(ctx context.Context, base Image, r Request) (Image, error) {
	source := &features.Source{User: s.user(), Cache: s.Home.Cache("features")}
	for recipe := r.Features; len(recipe.Requests) > 0; {
		built, err := s.installFeatures(ctx, base, r, source)
		if fault.CodeOf(err) != CodeUnavailable || ctx.Err() != nil {
			return built, err
		}
		if failed, known := errors.AsType[features.Error](err); known {
			s.Report.Warn("the Feature %.200s is left out: %v", failed.Ref, failed.Err)
			recipe.Requests = slices.DeleteFunc(slices.Clone(recipe.Requests), func(request features.Request) bool {
				return request.Ref == failed.Ref
			})
		} else {
			s.Report.Warn("the Features are left out: %v", err)
			recipe.Requests = nil
		}
		if hint := fault.HintOf(err); hint != "" {
			s.Report.Note("%s", hint)
		}
	}
	return base, nil
}

func (s Store) installFeatures(ctx context.Context, base Image, r Request, source *features.Source) (Image, error) {
	resolved, err := s.resolveFeatures(ctx, r, source)
	if err != nil {
		return Image{}, err
	}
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
	if err != nil {
		return Image{}, resolved.Explain(err)
	}
	built.Name, built.Ref, r.Features.Lock = base.Name, built.ID, resolved.Pins
	return built, nil
}

func (s Store) resolveFeatures(
	ctx context.Context, r Request, source *features.Source,
) (resolved features.Resolved, err error) {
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
		resolved, err = recipe.Resolve(ctx, repo, source)
		if err := cmp.Or(context.Cause(ctx), addPins(file, stored.Pins, resolved.Pins)); err != nil {
			return err
		}
		if err == nil {
			return nil
		}
		failure := fault.New(CodeUnavailable, "%w", err)
		failed, _ := errors.AsType[features.Error](err)
		_, fetched := resolved.Pins[failed.Ref]
		if _, pinned := stored.Pins[failed.Ref]; pinned && !fetched {
			return failure.Hint("it is pinned as it was first fetched; to take today's, delete %s", file)
		}
		return failure
	})
	return resolved, err
}

// addPins stores those of the fetched pins that the file lacks.
func addPins(file string, stored, fetched map[string]features.Pin) error {
	all := map[string]features.Pin{}
	maps.Copy(all, fetched)
	if maps.Copy(all, stored); len(all) == len(stored) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return state.WriteJSON(file, storedPins{pinsVersion, all})
}
