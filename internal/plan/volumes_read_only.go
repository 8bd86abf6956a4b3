package plan

import (
	"context"
	"errors"
	"slices"

	"foundry/internal/backend"
	"foundry/internal/record"
	"foundry/internal/safefs"
)

// systemVolumesLock is held while FillSystemVolumes works. No lock is taken after it.
const systemVolumesLock = "system-volumes"

// FillSystemVolumes readies a read-only copy of a main container whose root is writable. The copy mounts the accounts
// and the certificates, which that container has in its root. Each volume is filled once, since another copy may be
// using it, and an empty file of its name in the etc folder then says that it is whole.
func FillSystemVolumes(ctx context.Context, box *record.Sandbox, r Runtime) error {
	// A cluster refuses the copy itself, and says what to do instead.
	if !box.InVolumes() || !box.Settings.WritableRoot || box.Docker.OnCluster() {
		return nil
	}
	engine, err := box.Engine(ctx)
	if err != nil {
		return err
	}
	return box.WithLock(ctx, systemVolumesLock, func() error {
		found, err := engine.List(ctx, box.Owner(), backend.KindVolume)
		if err != nil {
			return err
		}
		etc := safefs.Dir(box.Path(record.EtcFolder))
		_, folders := withOwnVolumes(box, mainMounts(box, r))
		spec, keeper := EmptySpec(box), keeperOf(r.Engine)
		var through backend.Container
		for _, folder := range folders {
			name, dir := folder.mount.Source, folder.mount.Target
			exists := slices.ContainsFunc(found, func(volume backend.Resource) bool { return volume.Name == name })
			if !folder.added || dir == guestOwn || exists && etc.Exists(name) {
				continue
			}
			mount := folder.mount
			mount.ReadOnly, spec.Volumes = false, append(spec.Volumes, name)
			through.Mounts = append(through.Mounts, mount)
			through.Uploads = append(through.Uploads, folder.upload(ctx, keeper))
		}
		if len(spec.Volumes) == 0 {
			return nil
		}
		if err := fill(ctx, box, spec, keeper, through); err != nil {
			return err
		}
		for _, name := range spec.Volumes {
			err = errors.Join(err, etc.WriteFile(name, nil, 0o644))
		}
		return err
	})
}
