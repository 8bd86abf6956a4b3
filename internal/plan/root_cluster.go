package plan

import (
	"context"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/image"
	"foundry/internal/record"
	"foundry/state"
)

// publishOpened returns the id of an opened image in a cluster's registry. Opening takes root, which no pod has, so
// the engine that builds for the cluster does it.
func publishOpened(ctx context.Context, box *record.Sandbox, name string, opening guest.Opening) (id string, _ error) {
	host := box.Host
	cfg, err := host.UserConfig()
	if err != nil {
		return "", err
	}
	engine, err := box.Engine(ctx)
	if err != nil {
		return "", err
	}
	images, err := Images(ctx, host, engine, cfg)
	if err != nil {
		return "", err
	}
	registry := images.Backend.(*image.Registry)
	if id, err = registry.ImageID(ctx, name); err != nil {
		// A registry that is down for now must not cost the sandbox its writable root for good.
		return "", fault.New(fault.Engine, "%w", err).Hint("try again once kubernetes.registry answers")
	} else if id != "" {
		return id, nil
	}
	lock := host.Home.Lock("image", "pushed-"+strings.TrimPrefix(name, backend.OpenedPrefix))
	waiting := host.Report.Waiting("another foundry that is opening the image")
	err = state.WithLock(ctx, lock, waiting, func() (err error) {
		if id, err = registry.ImageID(ctx, name); id != "" || err != nil {
			return err
		}
		id, err = images.Publish(ctx, registry, name, func(builder image.Store) error {
			local := &record.Sandbox{Record: box.Record, Host: host}
			at, err := host.FindBuilder(host.Getenv)
			if err != nil {
				return err
			}
			local.Docker, local.Settings.Runtime = record.EngineRef{Endpoint: at}, ""
			facts, err := local.EngineFacts(ctx)
			if err != nil {
				return err
			}
			// foundry's own images have the user's login, whoever has asked for them.
			own := strings.HasPrefix(box.Settings.ImageID, registry.Prefix+"/"+backend.ImageRepository+"@")
			base, err := builder.Obtain(ctx, image.Request{
				Name: box.Settings.ImageID, Platform: "linux/" + registry.Arch,
				AsUser: own || box.Settings.Project.PullAsUser,
			})
			if err != nil {
				return err
			}
			local.Settings.ImageID = base.ID
			return obtainOpened(ctx, local, facts, name, opening)
		})
		return err
	})
	return id, err
}
