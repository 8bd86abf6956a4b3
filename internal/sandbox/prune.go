package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/image"
	"foundry/internal/image/imagebuild"
	"foundry/internal/record"
)

// PruneOptions add to what prune takes.
type PruneOptions struct {
	Stopped bool // stopped sandboxes
	Trash   bool // all of the trash
	Purge   bool // don't save sandboxes first, and take volumes that were never saved
}

// Orphan is one thing that prune would remove.
type Orphan struct {
	// Kind is sandbox, container, network, volume, gateway, trash, branch, refs, mirror, install, tool, feature,
	// cache or image.
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Reason string `json:"reason"`
	// Remove checks once more, under the right lock, and removes it.
	Remove func(context.Context) error `json:"-"`
}

// ErrInUse is Remove's answer for what has come into use since it was found.
var ErrInUse = errors.New("it is in use now")

// orphanFinder collects orphans, in an order in which they can be removed.
type orphanFinder struct {
	host    *record.Host
	engines homeEngines
	options PruneOptions
	found   []Orphan
	// listed has the place in found of each resource, since two addresses may lead to one engine.
	listed map[string]int
}

// Findings is what prune would remove, and where it could not look.
type Findings struct {
	Orphans []Orphan
	// Unreached are the addresses of the engines that the home has used, and that gave no answer.
	Unreached []string
}

func (f *orphanFinder) add(kind, name, reason string, remove func(context.Context) error) {
	f.found = append(f.found, Orphan{kind, name, reason, remove})
}

func (f *orphanFinder) addResource(
	e homeEngine, r backend.Resource, reason string, remove func(context.Context) error,
) {
	key := fmt.Sprintln(e.id, r.Kind, r.ID, r.Name)
	if at, twice := f.listed[key]; twice {
		// The clones of a machine have one id, and each has its own volume of that name.
		first := f.found[at].Remove
		f.found[at].Remove = func(ctx context.Context) error { return errors.Join(first(ctx), remove(ctx)) }
		return
	}
	if f.listed[key] = len(f.found); len(f.engines.answering()) > 1 {
		reason += ", at " + e.at.Host
	}
	f.add(string(r.Kind), r.Name, reason, remove)
}

// ifFree is a removal that gives way to any command that is working on name.
func (f *orphanFinder) ifFree(name string, remove func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		free, err := f.host.TryLock(name, func() error { return remove(ctx) })
		return cmp.Or(err, fault.OnlyIf(!free, ErrInUse))
	}
}

// Orphans finds what no sandbox accounts for, and sandboxes that have lost a
// part, in an order in which they can be removed. It changes nothing, and fails
// if no engine answers, unless the home serves only `foundry run`.
func Orphans(ctx context.Context, host *record.Host, options PruneOptions) (Findings, error) {
	cfg, err := host.UserConfig()
	if err != nil {
		return Findings{}, err
	}
	f, err := newOrphanFinder(ctx, host, options)
	if err != nil {
		return Findings{}, err
	}
	if len(f.engines.answering()) == 0 {
		found, err := f.withoutEngine(ctx, cfg.Cache, f.engines.failure())
		if err != nil {
			return Findings{}, err
		}
		return Findings{found, f.engines.warnOfUnreached(host)}, nil
	}
	unreached := f.engines.warnOfUnreached(host)
	if err := f.everything(ctx, cfg); err != nil {
		return Findings{}, err
	}
	return Findings{f.found, unreached}, nil
}

func newOrphanFinder(ctx context.Context, host *record.Host, options PruneOptions) (*orphanFinder, error) {
	engines, err := reachEngines(ctx, host)
	return &orphanFinder{host: host, engines: engines, options: options, listed: map[string]int{}}, err
}

func (f *orphanFinder) everything(ctx context.Context, cfg config.Config) error {
	if err := errors.Join(f.sandboxes(ctx), f.resources(ctx)); err != nil {
		return err
	}
	expired, err := f.trash(ctx, time.Duration(cfg.Trash.Keep))
	if err != nil {
		return err
	}
	used, err := inUse(f.host, expired)
	if err != nil {
		return err
	}
	if err := f.mirrors(ctx, used); err != nil {
		return err
	}
	if err := f.caches(ctx, cfg.Cache); err != nil {
		return err
	}
	for _, engine := range f.engines.answering() {
		err = errors.Join(err, f.images(ctx, engine, cfg, used))
	}
	return err
}

func (f *orphanFinder) images(ctx context.Context, engine homeEngine, cfg config.Config, used usage) error {
	builder, builds := engine.Backend.(backend.Builder)
	if !builds {
		return nil
	}
	kept, err := configuredImages(ctx, builder, cfg)
	if err != nil {
		return err
	}
	kept = slices.AppendSeq(kept, maps.Keys(used.images))
	for _, home := range []string{f.host.Home.ID(), f.host.Home.FormerID()} {
		if home == "" {
			continue
		}
		images, err := builder.UnusedImages(ctx, home, kept)
		if err != nil {
			return err
		}
		opened, err := openedImages(ctx, engine.Backend, home, kept, images)
		if err != nil {
			return err
		}
		for _, image := range append(opened, images...) {
			remove := func(ctx context.Context) error { return engine.Remove(ctx, image) }
			f.addResource(engine, image, "neither a sandbox nor your config uses it", remove)
		}
	}
	return nil
}

// configuredImages returns the ids of the images that the user's config gives a new sandbox, and the default one's.
func configuredImages(ctx context.Context, engine backend.ImageStore, cfg config.Config) (ids []string, err error) {
	standard, err := image.DefaultName(cfg.Build)
	if err != nil {
		return nil, err
	}
	var packages []string
	for _, name := range cfg.Packages {
		packages = append(packages, string(name))
	}
	for _, name := range []string{standard, cmp.Or(cfg.Image, standard)} {
		base, err := engine.ImageID(ctx, name)
		if err != nil {
			return nil, err
		}
		packed, err := imagebuild.WithPackages(base, packages)
		if err != nil {
			return nil, err
		}
		withPackages, err := engine.ImageID(ctx, imagebuild.Tag(packed.Digest()))
		if err != nil {
			return nil, err
		}
		ids = append(ids, base, withPackages)
	}
	return ids, nil
}
