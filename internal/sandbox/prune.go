package sandbox

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/image/imagebuild"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/saved"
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
func Orphans(ctx context.Context, host *record.Host, options PruneOptions) ([]Orphan, error) {
	cfg, err := host.UserConfig()
	if err != nil {
		return nil, err
	}
	engine, err := host.CurrentEngine(ctx)
	if err != nil {
		return nil, err
	}
	sandboxes, err := orphanSandboxes(ctx, host, options)
	if err != nil {
		return nil, err
	}
	resources, err := OrphanResources(ctx, host, engine)
	if err != nil {
		return nil, err
	}
	keep := time.Duration(cfg.Trash.Keep)
	if options.Trash {
		keep = 0
	}
	expired, err := saved.Expired(host, keep)
	if err != nil {
		return nil, err
	}
	trash, err := orphanTrash(host, expired, options)
	if err != nil {
		return nil, err
	}
	used, err := inUse(host, expired)
	if err != nil {
		return nil, err
	}
	mirrors, err := orphansInMirrors(ctx, host, used)
	if err != nil {
		return nil, err
	}
	images, err := orphanImages(ctx, host, engine, cfg, used)
	return slices.Concat(sandboxes, resources, trash, mirrors, images), err
}

// whileFree is a removal that gives way to any command that is working on name.
func whileFree(host *record.Host, name string, remove func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		free, err := host.TryLock(name, func() error { return remove(ctx) })
		if err == nil && !free {
			return ErrInUse
		}
		return err
	}
}

func orphanSandboxes(ctx context.Context, host *record.Host, options PruneOptions) ([]Orphan, error) {
	names, err := host.Names()
	if err != nil {
		return nil, err
	}
	var orphans []Orphan
	for _, name := range names {
		_, err := host.TryLock(name, func() error {
			box, err := host.Read(name)
			if err != nil {
				return fault.OnlyIf(!errors.Is(err, record.ErrNoSandbox), err)
			}
			if orphan, found := asOrphan(ctx, box, options); found {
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

func asOrphan(ctx context.Context, box *record.Sandbox, options PruneOptions) (Orphan, bool) {
	host := box.Host
	if box.Phase != record.Ready {
		return Orphan{"sandbox", box.Name, "an interrupted command left it half made or half removed", whileFree(host, box.Name, func(ctx context.Context) error {
			if _, err := recoverInterrupted(ctx, host, box.Name); !errors.Is(err, record.ErrNoSandbox) {
				return errors.Join(err, fault.OnlyIf(err == nil, ErrInUse))
			}
			return nil
		})}, true
	}
	reason, running := whyPrune(ctx, box, options)
	if reason != "" {
		return Orphan{"sandbox", box.Name, reason, func(ctx context.Context) error {
			outcome := Destroy(ctx, box, DestroyOptions{Purge: options.Purge, Unless: func(ctx context.Context, now *record.Sandbox) (string, error) {
				reason, _ := whyPrune(ctx, now, options)
				return "", fault.OnlyIf(reason == "", ErrInUse)
			}})
			return fault.OnlyIf(!errors.Is(outcome.Err, record.ErrNoSandbox), outcome.Err)
		}}, true
	}
	_, alive := gatewayd.Alive(box.Path())
	return Orphan{"gateway", box.Name, "its container is not running", whileFree(host, box.Name, func(ctx context.Context) error {
		if _, running := whyPrune(ctx, box, options); running {
			return ErrInUse
		}
		return StopGateway(ctx, box)
	})}, alive && !running
}

// whyPrune gives the reason to destroy the sandbox, or "". Where its engine
// gives no word, it counts as running.
func whyPrune(ctx context.Context, box *record.Sandbox, options PruneOptions) (reason string, running bool) {
	if fault.CodeOf(box.Damage) == state.CodeNewerFormat {
		return "", true
	}
	_, err := box.VerifiedEngine(ctx)
	var condition backend.Status
	if err == nil {
		condition, err = ContainerState(ctx, box)
	}
	switch {
	case err != nil:
		box.Host.Report.Warn("%s is left alone: %v", box.Name, err)
		return "", true
	case !safefs.Exists(box.Path(record.StateFile)):
		reason = "its state is gone"
	case box.ID == "":
		return "", true
	case !safefs.Exists(box.Checkout().Dir()):
		reason = "its worktree is gone"
	case !condition.Running && options.Stopped:
		reason = "it is stopped"
	}
	return reason, condition.Running
}

// OrphanResources finds this home's containers, networks and volumes that belong to no sandbox.
func OrphanResources(ctx context.Context, host *record.Host, engine backend.Backend) ([]Orphan, error) {
	// A record is written before its resources are made, so they are listed first.
	resources, err := engine.List(ctx, host.Owner(), allKinds...)
	var orphans []Orphan
	for _, resource := range resources {
		name := resource.Owner.Name
		if name != "" && !record.ValidName(name) {
			name = ""
		}
		owned := func() bool {
			if name == "" {
				return false
			}
			box, err := host.Read(name)
			return !errors.Is(err, record.ErrNoSandbox) && (err != nil || box.ID == "" || box.ID == resource.Owner.ID)
		}
		if owned() {
			continue
		}
		orphans = append(orphans, Orphan{string(resource.Kind), resource.Name, "no sandbox has it", whileFree(host, name, func(ctx context.Context) error {
			if owned() {
				return ErrInUse
			}
			return engine.Remove(ctx, resource)
		})})
	}
	return orphans, err
}

func orphanTrash(host *record.Host, expired []saved.TrashEntry, options PruneOptions) ([]Orphan, error) {
	var orphans []Orphan
	for _, entry := range expired {
		reason, remove := "it has been in the trash for longer than trash.keep", func(ctx context.Context, entry saved.TrashEntry) error { return saved.Expire(ctx, host, entry) }
		if options.Trash {
			reason, remove = "it is in the trash, and can't be restored afterwards", func(ctx context.Context, entry saved.TrashEntry) error {
				return saved.RemoveFromTrash(ctx, host, entry)
			}
		}
		name := strings.TrimSpace(entry.Sandbox.Name + " (" + entry.ID + ")")
		orphans = append(orphans, Orphan{"trash", name, reason, func(ctx context.Context) error {
			return remove(ctx, entry)
		}})
	}
	folders, err := host.Home.Names("trash")
	for _, folder := range folders {
		if name, draft := strings.CutPrefix(folder, saved.DraftPrefix); draft {
			remove := func(context.Context) error { return safefs.RemoveAll(host.Home.Trash(folder)) }
			orphans = append(orphans, Orphan{"trash", folder, "an interrupted command left it", whileFree(host, name, remove)})
		}
	}
	return orphans, err
}

func orphanImages(ctx context.Context, host *record.Host, engine backend.Backend, cfg config.Config, used usage) ([]Orphan, error) {
	builder, builds := engine.(backend.Builder)
	if !builds {
		return nil, nil
	}
	kept, err := configuredImages(ctx, builder, cfg)
	if err != nil {
		return nil, err
	}
	kept = slices.AppendSeq(kept, maps.Keys(used.images))
	var orphans []Orphan
	for _, home := range []string{host.Home.ID(), host.Home.FormerID()} {
		if home == "" {
			continue
		}
		images, err := builder.UnusedImages(ctx, home, kept)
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
func configuredImages(ctx context.Context, engine backend.ImageStore, cfg config.Config) (ids []string, err error) {
	standard, err := plan.DefaultImage(cfg)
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
		withPackages, err := engine.ImageID(ctx, plan.BuildTag(packed))
		if err != nil {
			return nil, err
		}
		ids = append(ids, base, withPackages)
	}
	return ids, nil
}
