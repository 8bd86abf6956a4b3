package plan

import (
	"context"

	"foundry/internal/config"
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
