package sandbox

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sync/errgroup"

	"foundry/compose"
	"foundry/credentials"
	"foundry/internal/crashpoint"
	"foundry/state"
)

// launch is what it takes to bring up a sandbox that has nothing in Docker.
type launch struct {
	runtime runtime
	// secrets is nil to start no gateway.
	secrets credentials.Secrets
	// mountable, if not nil, is closed once the worktree and the home exist.
	mountable <-chan struct{}
}

// launch makes the network and the container, and starts it and the gateway.
func (b *Sandbox) launch(ctx context.Context, l launch) error {
	engine, err := b.Engine(ctx)
	if err != nil {
		return err
	}
	group, inner := errgroup.WithContext(ctx)
	group.Go(func() error { return b.renderEtc(l.runtime) })
	group.Go(func() error { return b.createNetwork(inner, engine) })
	if err := errors.Join(group.Wait(), crashpoint.At("launch.network")); err != nil {
		return err
	}
	project := b.project(l.runtime)
	if l.mountable != nil {
		select {
		case <-l.mountable:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	// Docker would take a missing one for a file that it can't see.
	for _, dir := range []string{b.Checkout().PrivateDir(), b.HomeDir()} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	group, inner = errgroup.WithContext(ctx)
	group.Go(func() error {
		text, err := compose.Marshal(project)
		if err != nil {
			return err
		}
		return state.WriteFile(b.Path(composeFile), text, 0o600)
	})
	group.Go(func() error {
		if err := b.createVolumes(inner, engine, project, l.runtime.engine); err != nil {
			return err
		}
		if err := engine.CreateContainer(inner, project, compose.DevService); err != nil {
			return err
		}
		if err := crashpoint.At("launch.container"); err != nil {
			return err
		}
		return b.boot(inner, engine, l.secrets)
	})
	return group.Wait()
}

// boot starts a container that exists, and with secrets the gateway too.
func (b *Sandbox) boot(ctx context.Context, engine *compose.Engine, secrets credentials.Secrets) error {
	for _, mount := range b.Settings.Mounts {
		if err := mount.Recheck(); err != nil {
			return err
		}
	}
	for _, prepare := range []func() error{b.checkIsolation, b.makeMountPoints, b.makeVolumePoints, b.Checkout().Seal} {
		if err := prepare(); err != nil {
			return err
		}
	}
	start := func() error { return b.startAndCheck(ctx, engine) }
	if secrets == nil {
		return start()
	}
	if err := b.startGateway(ctx, secrets, start); err != nil {
		return err
	}
	return crashpoint.At("launch.gateway")
}

func (b *Sandbox) startAndCheck(ctx context.Context, engine *compose.Engine) error {
	greeting, err := engine.StartAndHear(ctx, b.Container())
	if err != nil {
		return err
	}
	if err := crashpoint.At("launch.started"); err != nil || greeting == b.ID {
		return err
	}
	return b.checkMounted(ctx, engine)
}
