package plan

import (
	"bytes"
	"context"
	"path"
	"slices"

	"foundry/internal/config"
	"foundry/internal/image/oci"
	"foundry/internal/progress"
	"foundry/internal/project"
	"foundry/internal/record"
	"foundry/worktree"
)

// repoTrust is what the user has granted to one repository: before, or with this request's --trust.
type repoTrust struct {
	stored config.Trust
	// all is --trust, and granted what it has granted so far. That is stored only once the sandbox is made.
	all     bool
	granted config.Request
	report  progress.Reporter
}

func trustIn(host *record.Host, source worktree.Source, all bool) *repoTrust {
	return &repoTrust{stored: config.Trust{Home: host.Home, Repo: source.Key}, all: all, report: host.Report}
}

// Allows reports whether the user has granted an item.
func (t *repoTrust) Allows(item config.Item) (bool, error) {
	if t.all {
		t.granted = append(t.granted, item)
		return true, nil
	}
	return t.stored.Check(config.Request{item})
}

// AllowsAll reports whether the user has passed --trust.
func (t *repoTrust) AllowsAll() bool { return t.all }

// resolve returns the config, and warns of each setting that waits for trust.
func (t *repoTrust) resolve(layers *config.Layers) (result config.Result, err error) {
	if t.all {
		if t.granted, err = layers.Request(); err != nil {
			return result, err
		}
		return layers.Resolve(true)
	}
	result, _, err = t.stored.Resolve(layers)
	for _, v := range result.Withheld {
		t.report.Warn("%s asks for %s: %s, which is left out until you pass --trust", v.Place(), v.Key, v.Value)
	}
	return result, err
}

// allowsDependency reports whether the user's git may read a place that the repository names, and warns if not.
func (t *repoTrust) allowsDependency(d worktree.Dependency) (bool, error) {
	allowed, err := t.Allows(dependencyItem(d))
	if err == nil && !allowed {
		t.report.Warn("%s asks for %s: %s, which your git would read as you, and is left out until you pass --trust",
			d.File, d.Key, d.Location)
	}
	return allowed, err
}

func dependencyItem(d worktree.Dependency) config.Item {
	return project.NewItem(d.File, d.Key, d.Location)
}

// StoreTrust keeps what --trust has granted. Call it once the sandbox is made.
func (p *Plan) StoreTrust(ctx context.Context) {
	if err := p.trust.stored.Add(context.WithoutCancel(ctx), p.trust.granted); err != nil {
		p.trust.report.Warn("the next sandbox will need --trust again, as it could not be stored: %v", err)
	}
}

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

// listTrustItems lists what the files of a base ask for. Those of a submodule show once that is trusted.
func listTrustItems(ctx context.Context, host *record.Host, b base) (config.Request, error) {
	source := b.mirror.Source
	layers, err := loadLayers(ctx, host, source, b.tree)
	if err != nil {
		return nil, err
	}
	settings, err := layers.Request()
	if err != nil {
		return nil, err
	}
	in := project.Input{Source: source, Tree: b.tree, Trust: trustIn(host, source, false), Report: host.Report}
	in.HasAccess = oci.User{Getenv: host.Getenv}.HasAccess
	if in.Config, err = layers.Resolve(false); err != nil {
		return nil, err
	}
	items, err := project.TrustItems(ctx, in)
	if err != nil {
		return nil, err
	}
	list := func(d worktree.Dependency) (bool, error) {
		items = append(items, dependencyItem(d))
		return in.Trust.Allows(dependencyItem(d))
	}
	err = worktree.AskDependencies(ctx, b.mirror, b.tree, host.Transfer(in.Config.Config), list)
	if err != nil && ctx.Err() == nil {
		// The other items still apply to a sandbox that is made with --no-submodules.
		host.Report.Warn("%v", err)
	}
	return slices.Concat(settings, items), context.Cause(ctx)
}
