package plan

import (
	"context"
	"path"

	"foundry/internal/config"
	"foundry/worktree"
)

// dependencyItem asks to have the user's git read a place that the repository names.
func dependencyItem(dependency worktree.Dependency) config.Item {
	shown := config.Value{
		Key: dependency.Key, Value: dependency.Location, Layer: config.Project, Source: dependency.File,
	}
	return config.Item{Value: shown, Separate: true}
}

// IsSubmoduleItem reports whether granting item lets foundry read a repository, which may ask for more.
func IsSubmoduleItem(item config.Item) bool { return path.Base(item.Source) == ".gitmodules" }

// permitDependency is the worktree.Permit of a new sandbox.
func (p *Plan) permitDependency(dependency worktree.Dependency) (bool, error) {
	trusted, err := p.trusts(dependencyItem(dependency))
	if err == nil && !trusted {
		p.Box.Host.Report.Warn(
			"%s asks for %s: %s, which your git would read as you, and is left out until you pass --trust",
			dependency.File, dependency.Key, dependency.Location)
	}
	return trusted, err
}

// dependencyItems lists the dependencies that need trust. Those of a submodule show once that is trusted.
func (p *Plan) dependencyItems(ctx context.Context) (request config.Request, err error) {
	host := p.Box.Host
	err = worktree.AskDependencies(ctx, p.Mirror, p.tree, host.Transfer(p.Config.Config), func(d worktree.Dependency) (bool, error) {
		request = append(request, dependencyItem(d))
		return p.trusts(dependencyItem(d))
	})
	if err != nil && ctx.Err() == nil {
		// The rest may still be wanted, for a sandbox made with --no-submodules.
		host.Report.Warn("%v", err)
	}
	return request, context.Cause(ctx)
}
