package plan

import (
	"context"
	"slices"
	"sync"

	"foundry/internal/config"
	"foundry/internal/progress"
	"foundry/internal/project"
	"foundry/internal/record"
	"foundry/worktree"
)

// maxUntrusted bounds what a repository can put in a sandbox's record.
const maxUntrusted = 100

// TrustOf returns the store of what the user has granted to a source.
func TrustOf(host *record.Host, source worktree.Source) config.Trust {
	return config.Trust{Home: host.Home, Repo: source.Key, Location: source.Location}
}

// repoTrust is what the user has granted to one repository: before, or with this request's --trust.
type repoTrust struct {
	stored config.Trust
	all    bool // --trust
	report progress.Reporter

	lock sync.Mutex
	// granted is what --trust has granted so far. That is stored only once the sandbox is made.
	granted, leftOut config.Request
}

func trustIn(host *record.Host, source worktree.Source, all bool) *repoTrust {
	return &repoTrust{stored: TrustOf(host, source), all: all, report: host.Report}
}

// Status is Granted for an item that the sandbox is to get.
func (t *repoTrust) Status(item config.Item) (_ config.Status, err error) {
	t.lock.Lock()
	defer t.lock.Unlock()
	if t.all {
		t.granted = append(t.granted, item)
		return config.Granted, nil
	}
	if item.Status, err = t.stored.Status(item); item.Status != config.Granted {
		t.leaveOut(item)
	}
	return item.Status, err
}

func (t *repoTrust) leaveOut(item config.Item) {
	if len(t.leftOut) < maxUntrusted {
		t.leftOut = append(t.leftOut, without(config.Request{item.Summary()}, t.leftOut)...)
	}
}

// Untrusted returns what has been left out so far, for want of trust.
func (p *Plan) Untrusted() config.Request {
	p.trust.lock.Lock()
	defer p.trust.lock.Unlock()
	return slices.Clone(p.trust.leftOut)
}

// AllowsAll reports whether the user has passed --trust.
func (t *repoTrust) AllowsAll() bool { return t.all }

// resolve returns the config, and warns of each setting that waits for trust.
func (t *repoTrust) resolve(layers *config.Layers) (result config.Result, err error) {
	if t.all {
		if t.granted, err = layers.Request(); err != nil {
			return result, err
		}
		result, err = layers.Resolve(true)
	} else {
		result, err = t.stored.Resolve(layers)
	}
	for _, item := range result.Withheld {
		t.leaveOut(item)
		t.report.Warn("%s", item.Warning("which is left out until you pass --trust"))
	}
	result.WarnOfOverruled(t.report)
	return result, err
}

// allowsDependency reports whether the user's git may read a place that the repository names, and warns if not.
func (t *repoTrust) allowsDependency(d worktree.Dependency) (bool, error) {
	const clause = "which your git would read as you, and is left out until you pass --trust"
	return project.Allows(t, dependencyItem(d), t.report, clause)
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
