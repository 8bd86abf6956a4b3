package sandbox

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"foundry/compose"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/image/imagebuild"
	"foundry/internal/safefs"
	"foundry/state"
)

// PruneOptions add to what prune takes.
type PruneOptions struct {
	Stopped bool // stopped sandboxes
	Trash   bool // all of the trash
	Purge   bool // don't save sandboxes first
}

// Orphan is one thing that prune would remove.
type Orphan struct {
	// Kind is sandbox, container, network, volume, gateway, trash, branch, refs, mirror or image.
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Reason string `json:"reason"`

	remove func(context.Context) error
}

// ErrInUse is Remove's answer for what has come into use since it was found.
var ErrInUse = errors.New("it is in use now")

// Remove checks once more, under the right lock, and removes the orphan.
func (o Orphan) Remove(ctx context.Context) error { return o.remove(ctx) }

// Orphans finds what no sandbox accounts for, and sandboxes that have lost a
// part, in an order in which they can be removed. It changes nothing, and fails
// if Docker doesn't answer.
func (m *Manager) Orphans(ctx context.Context, options PruneOptions) ([]Orphan, error) {
	cfg, err := m.UserConfig()
	if err != nil {
		return nil, err
	}
	engine, err := m.CurrentEngine(ctx)
	if err != nil {
		return nil, err
	}
	sandboxes, err := m.orphanSandboxes(ctx, options)
	if err != nil {
		return nil, err
	}
	resources, err := m.OrphanResources(ctx, engine)
	if err != nil {
		return nil, err
	}
	keep := time.Duration(cfg.Trash.Keep)
	if options.Trash {
		keep = 0
	}
	expired, err := m.Expired(keep)
	if err != nil {
		return nil, err
	}
	trash, err := m.orphanTrash(expired, options)
	if err != nil {
		return nil, err
	}
	used, err := m.inUse(expired)
	if err != nil {
		return nil, err
	}
	mirrors, err := m.orphansInMirrors(ctx, used)
	if err != nil {
		return nil, err
	}
	images, err := m.orphanImages(ctx, engine, cfg, used)
	return slices.Concat(sandboxes, resources, trash, mirrors, images), err
}

// whileFree is a removal that gives way to any command that is working on name.
func (m *Manager) whileFree(name string, remove func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		free, err := m.ifFree(name, func() error { return remove(ctx) })
		if err == nil && !free {
			return ErrInUse
		}
		return err
	}
}

func (m *Manager) orphanSandboxes(ctx context.Context, options PruneOptions) ([]Orphan, error) {
	names, err := m.names()
	if err != nil {
		return nil, err
	}
	var orphans []Orphan
	for _, name := range names {
		_, err := m.ifFree(name, func() error {
			box, err := m.read(name)
			if err != nil {
				return onlyIf(!errors.Is(err, ErrNoSandbox), err)
			}
			if orphan, found := box.asOrphan(ctx, options); found {
				orphans = append(orphans, orphan)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return orphans, nil
}

func (b *Sandbox) asOrphan(ctx context.Context, options PruneOptions) (Orphan, bool) {
	m := b.manager
	if b.Phase != Ready {
		return Orphan{"sandbox", b.Name, "an interrupted command left it half made or half removed", m.whileFree(b.Name, func(ctx context.Context) error {
			if _, err := m.settle(ctx, b.Name); !errors.Is(err, ErrNoSandbox) {
				return errors.Join(err, onlyIf(err == nil, ErrInUse))
			}
			return nil
		})}, true
	}
	reason, running := b.whyPrune(ctx, options)
	if reason != "" {
		return Orphan{"sandbox", b.Name, reason, func(ctx context.Context) error {
			outcome := b.Destroy(ctx, DestroyOptions{Purge: options.Purge, Unless: func(ctx context.Context, now *Sandbox) (string, error) {
				reason, _ := now.whyPrune(ctx, options)
				return "", onlyIf(reason == "", ErrInUse)
			}})
			return onlyIf(!errors.Is(outcome.Err, ErrNoSandbox), outcome.Err)
		}}, true
	}
	_, alive := gatewayd.Alive(b.Path())
	return Orphan{"gateway", b.Name, "its container is not running", m.whileFree(b.Name, func(ctx context.Context) error {
		if _, running := b.whyPrune(ctx, options); running {
			return ErrInUse
		}
		return b.stopGateway(ctx)
	})}, alive && !running
}

// whyPrune gives the reason to destroy the sandbox, or "". Where its engine
// gives no word, it counts as running.
func (b *Sandbox) whyPrune(ctx context.Context, options PruneOptions) (reason string, running bool) {
	if fault.CodeOf(b.Damage) == state.CodeNewerFormat {
		return "", true
	}
	_, err := b.verifiedEngine(ctx)
	var condition compose.Condition
	if err == nil {
		condition, err = b.Condition(ctx)
	}
	switch {
	case err != nil:
		b.manager.Report.Warn("%s is left alone: %v", b.Name, err)
		return "", true
	case !exists(b.Path(stateFile)):
		reason = "its state is gone"
	case b.ID == "":
		return "", true
	case !exists(b.Checkout().Dir()):
		reason = "its worktree is gone"
	case !condition.Running && options.Stopped:
		reason = "it is stopped"
	}
	return reason, condition.Running
}

// OrphanResources finds this home's containers, networks and volumes that belong to no sandbox.
func (m *Manager) OrphanResources(ctx context.Context, engine *compose.Engine) ([]Orphan, error) {
	// A record is written before its resources are made, so they are listed first.
	resources, err := engine.Resources(ctx, m.owner())
	var orphans []Orphan
	for _, resource := range resources {
		name := resource.Owner.Name
		if name != "" && !validName(name) {
			name = ""
		}
		owned := func() bool {
			if name == "" {
				return false
			}
			box, err := m.read(name)
			return !errors.Is(err, ErrNoSandbox) && (err != nil || box.ID == "" || box.ID == resource.Owner.ID)
		}
		if owned() {
			continue
		}
		orphans = append(orphans, Orphan{string(resource.Kind), resource.Name, "no sandbox has it", m.whileFree(name, func(ctx context.Context) error {
			if owned() {
				return ErrInUse
			}
			return engine.Remove(ctx, resource)
		})})
	}
	return orphans, err
}

func (m *Manager) orphanTrash(expired []TrashEntry, options PruneOptions) ([]Orphan, error) {
	var orphans []Orphan
	for _, entry := range expired {
		reason, remove := "it has been in the trash for longer than trash.keep", m.expire
		if options.Trash {
			reason, remove = "it is in the trash, and can't be restored afterwards", m.RemoveFromTrash
		}
		name := strings.TrimSpace(entry.Sandbox.Name + " (" + entry.ID + ")")
		orphans = append(orphans, Orphan{"trash", name, reason, func(ctx context.Context) error {
			return remove(ctx, entry)
		}})
	}
	folders, err := m.Home.Names("trash")
	for _, folder := range folders {
		if name, draft := strings.CutPrefix(folder, draftPrefix); draft {
			remove := func(context.Context) error { return safefs.RemoveAll(m.Home.Trash(folder)) }
			orphans = append(orphans, Orphan{"trash", folder, "an interrupted command left it", m.whileFree(name, remove)})
		}
	}
	return orphans, err
}

func (m *Manager) orphanImages(ctx context.Context, engine *compose.Engine, cfg config.Config, used usage) ([]Orphan, error) {
	kept, err := configuredImages(ctx, engine, cfg)
	if err != nil {
		return nil, err
	}
	kept = slices.AppendSeq(kept, maps.Keys(used.images))
	var orphans []Orphan
	for _, home := range []string{m.Home.ID(), m.Home.FormerID()} {
		if home == "" {
			continue
		}
		images, err := engine.UnusedImages(ctx, home, kept)
		if err != nil {
			return nil, err
		}
		for _, image := range images {
			remove := func(ctx context.Context) error { return engine.Remove(ctx, image) }
			orphans = append(orphans, Orphan{"image", image.Name, "neither a sandbox nor your config uses it", remove})
		}
	}
	return orphans, nil
}

// configuredImages returns the ids of the images that the user's config gives a new sandbox, and the default one's.
func configuredImages(ctx context.Context, engine *compose.Engine, cfg config.Config) (ids []string, err error) {
	standard, err := DefaultImage(cfg)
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
		withPackages, err := engine.ImageID(ctx, buildTag(packed))
		if err != nil {
			return nil, err
		}
		ids = append(ids, base, withPackages)
	}
	return ids, nil
}
