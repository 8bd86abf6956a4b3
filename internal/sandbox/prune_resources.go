package sandbox

import (
	"context"
	"errors"
	"slices"

	"foundry/internal/backend"
	"foundry/internal/plan"
	"foundry/internal/record"
)

// resources finds this home's containers, networks and volumes that belong to no sandbox.
func (f *orphanFinder) resources(ctx context.Context) (err error) {
	for _, engine := range f.engines.answering() {
		err = errors.Join(err, f.resourcesOn(ctx, engine))
	}
	return err
}

func (f *orphanFinder) resourcesOn(ctx context.Context, engine homeEngine) error {
	// A record is written before its resources are made, so they are listed first.
	resources, err := engine.List(ctx, f.host.Owner(), allKinds...)
	spared := f.spareUnsaved(engine, resources)
	for _, resource := range resources {
		name, id := resource.Owner.Name, resource.Owner.ID
		if !record.ValidName(name) {
			name = ""
		}
		owned := func(planning bool) bool {
			if name == "" {
				return plan.IsCacheVolume(f.host, resource) &&
					(len(spared) > 0 || f.hasSandboxInVolumes(engine, planning))
			}
			return f.hasSandbox(resource.Owner) || slices.Contains(spared, id)
		}
		remove := func(ctx context.Context) error {
			if owned(false) {
				return ErrInUse
			}
			return errors.Join(f.host.ReleaseVolumes(id), engine.Remove(ctx, resource))
		}
		reason := "no sandbox has it"
		if resource.Kind == backend.KindVolume && f.host.HasUnsavedVolumes(id) {
			reason = "it may hold work that was never saved, and can't be restored afterwards"
		}
		if !owned(true) {
			f.addResource(engine, resource, reason, f.ifFree(name, remove))
		}
	}
	return err
}

// hasSandbox reports whether a resource's owner exists. In doubt, it does.
func (f *orphanFinder) hasSandbox(owner backend.Owner) bool {
	box, err := f.host.Read(owner.Name)
	return !errors.Is(err, record.ErrNoSandbox) && (err != nil || box.ID == "" || box.ID == owner.ID)
}

// spareUnsaved warns of the sandboxes that are gone, but whose volumes were never saved, and returns their ids.
// Their containers stay too, since those keep the engine's own cleanup away from the volumes.
func (f *orphanFinder) spareUnsaved(engine homeEngine, resources []backend.Resource) (ids []string) {
	for _, resource := range resources {
		owner := resource.Owner
		if f.options.Purge || resource.Kind != backend.KindVolume || slices.Contains(ids, owner.ID) ||
			!record.ValidName(owner.Name) || f.hasSandbox(owner) || !f.host.HasUnsavedVolumes(owner.ID) {
			continue
		}
		ids = append(ids, owner.ID)
		gone := &record.Sandbox{Record: record.Record{Name: owner.Name, ID: owner.ID}}
		f.host.Report.Warn("the old volumes of %s at %s are left alone, since they may hold work that was never saved",
			owner.Name, engine.at.Host)
		if engine.at.OnCluster() {
			f.host.Report.Note("a pod that mounts the claim %s can read them; `foundry prune --purge` deletes it",
				resource.ID)
			continue
		}
		f.host.Report.Note("on that engine, `docker cp %s:/workspace .` copies its files; `foundry prune --purge` "+
			"deletes them", gone.Container())
	}
	return ids
}
