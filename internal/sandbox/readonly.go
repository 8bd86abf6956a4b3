package sandbox

import (
	"context"

	"foundry/compose"
)

// attemptReadOnly runs a command in a twin of the sandbox's container in which
// every mount is read-only. The twin joins that container's network, and so has
// the same gateway and no other way out.
func (b *Sandbox) attemptReadOnly(ctx context.Context, run Run) (ending Ending, err error) {
	if err := b.repair(ctx); err != nil {
		return ending, err
	}
	cfg, err := b.manager.UserConfig()
	if err != nil {
		return ending, err
	}
	r, err := b.prepareRuntime(ctx, cfg)
	if err != nil {
		return ending, err
	}
	engine, err := b.Engine(ctx)
	if err != nil {
		return ending, err
	}
	if err := b.checkMounts(ctx); err != nil {
		return ending, err
	}
	if err := b.guardCover(ctx); err != nil {
		return ending, err
	}
	twin := b.project(r).Services[compose.DevService]
	twin.NetworkMode = "container:" + b.Container()
	twin.Hostname, twin.DNS, twin.DNSSearch, twin.Sysctls, twin.ExtraHosts = "", nil, nil, nil, nil
	twin.Networks = nil
	for i := range twin.Volumes {
		twin.Volumes[i].ReadOnly = true
	}
	err = engine.WithContainer(ctx, twin, func(id string) (err error) {
		ending, err = b.attempt(ctx, id, run)
		return err
	})
	return ending, err
}
