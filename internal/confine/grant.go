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
	request, err := trustRequest(ctx, trust.Home, source)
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
