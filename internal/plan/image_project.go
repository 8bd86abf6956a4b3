package plan

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/image/imagebuild"
	"foundry/internal/project/fileset"
	"foundry/internal/record"
	"foundry/state"
)

// OpenFileSet opens what a recipe or a copy was recorded with: a host folder, or with "" the repository.
func OpenFileSet(ctx context.Context, box *record.Sandbox, dir string) (fileset.Set, error) {
	if dir != "" {
		return fileset.Folder{Path: dir}, nil
	}
	tree, err := box.Checkout().Mirror.Tree(ctx, box.Settings.Project.Commit)
	return fileset.Commit{Tree: tree}, err
}

// buildRecipe builds the image that tag stands for, and returns its id.
func buildRecipe(ctx context.Context, box *record.Sandbox, engine backend.Builder, cfg config.Config, recipe imagebuild.Recipe, tag string) (string, error) {
	set, err := OpenFileSet(ctx, box, recipe.Dir)
	if err != nil {
		return "", err
	}
	packed, err := recipe.Pack(ctx, set)
	if err != nil {
		return "", err
	}
	// The tag is a digest of what was trusted.
	if BuildTag(packed) != tag {
		return "", fault.New(CodeImage, "the image %s is gone, and the files in %s that it was built from have changed", tag, recipe.Dir).
			Hint("bring them back as they were, or make a new sandbox")
	}
	return buildOnce(ctx, box.Host, engine, cfg, packed, cmp.Or(recipe.Dockerfile, "the service's Dockerfile"))
}

// addPackages moves the sandbox from its image to one that also has its packages.
func addPackages(ctx context.Context, box *record.Sandbox, engine backend.Builder, cfg config.Config) error {
	s := &box.Settings
	if len(s.Project.Packages) == 0 {
		return nil
	}
	// With another id than the tag's, the sandbox has found the image that it ran before.
	if tagged, err := engine.ImageID(ctx, s.Image); err != nil || tagged != s.ImageID {
		return err
	}
	packed, err := imagebuild.WithPackages(s.ImageID, s.Project.Packages)
	if err != nil {
		return err
	}
	id, err := buildOnce(ctx, box.Host, engine, cfg, packed, "an image with "+strings.Join(s.Project.Packages, ", "))
	s.ImageID = cmp.Or(id, s.ImageID)
	return err
}

// buildOnce returns the id of the image, which it builds unless the engine has it.
func buildOnce(ctx context.Context, host *record.Host, engine backend.Builder, cfg config.Config, packed imagebuild.Packed, what string) (id string, err error) {
	tag := BuildTag(packed)
	lock, err := state.Acquire(ctx, host.Home.Lock("image", strings.TrimPrefix(tag, backend.ImageRepository+":")), host.Report.Waiting("another foundry that is building "+what))
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if id, err := engine.ImageID(ctx, tag); err != nil || id != "" {
		return id, err
	}
	host.Report.Step("Building %s", what)
	err = engine.Build(ctx, backend.Build{
		Tag: tag, Context: packed.Tar, Dockerfile: imagebuild.DockerfileName, Target: packed.Target, Args: packed.Args,
		Network: cfg.Build.Network, Home: host.Home.ID(),
	}, host.Report)
	if fault.CodeOf(err) == backend.CodeRefused {
		return "", fault.New(CodeImage, "%s: %w", what, err).Hint("foundry uses Docker's classic builder, on the network that build.network names")
	} else if err != nil {
		return "", err
	}
	return engine.ImageID(ctx, tag)
}
