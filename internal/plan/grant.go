package plan

import (
	"bytes"
	"context"
	"path"
	"slices"

	"foundry/internal/config"
	"foundry/internal/record"
	"foundry/worktree"
)

// GrantTrust grants what a source's files ask for, and returns it all. approve first gets the items that it hasn't
// seen, and whether they are granted already. It may be called again, since what a submodule asks for can be read
// only once that submodule is trusted.
func GrantTrust(
	ctx context.Context, host *record.Host, source worktree.Source, from string,
	approve func(fresh config.Request, granted bool) error,
) (config.Request, error) {
	cfg, err := host.UserConfig()
	if err != nil {
		return nil, err
	}
	b, trust := newBase(host, source, cfg, Request{From: from}), trustIn(host, source, false).stored
	seen := config.Request{}
	for {
		var request config.Request
		err := b.hold(ctx, func() (err error) {
			if err = b.fetch(ctx); err == nil {
				request, err = listTrustItems(ctx, host, b)
			}
			return err
		})
		fresh := slices.DeleteFunc(slices.Clone(request), func(item config.Item) bool {
			return slices.ContainsFunc(seen, func(old config.Item) bool {
				return old.Value == item.Value && bytes.Equal(old.Content, item.Content)
			})
		})
		if err != nil || len(fresh) == 0 {
			return seen, err
		}
		seen = request
		granted, err := trust.Check(request)
		if granted = granted && len(fresh) == len(request); err == nil {
			err = approve(fresh, granted)
		}
		if err != nil || granted {
			return seen, err
		}
		isSubmodule := func(item config.Item) bool { return path.Base(item.Source) == ".gitmodules" }
		if err := trust.Add(ctx, request); err != nil || !slices.ContainsFunc(fresh, isSubmodule) {
			return seen, err
		}
	}
}
