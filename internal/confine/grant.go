package confine

import (
	"context"

	"foundry/internal/config"
	"foundry/worktree"
)

// GrantUncommitted grants what a checkout's files ask for as they are on disk, if that is new and approve agrees.
func GrantUncommitted(
	ctx context.Context, trust config.Trust, source worktree.Source, approve func(config.Request) error,
) error {
	findSource := func() (worktree.Source, error) { return source, nil }
	layers, err := layersOnDisk(ctx, trust.Home, source.Location, findSource)
	if err != nil {
		return err
	}
	request, err := layers.Request()
	if err != nil {
		return err
	}
	if granted, err := trust.Check(request); err != nil || granted {
		return err
	}
	if err := approve(request); err != nil {
		return err
	}
	return trust.Add(ctx, request)
}
