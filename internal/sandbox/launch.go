package sandbox

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"foundry/compose"
	"foundry/credentials"
	"foundry/internal/crashpoint"
	"foundry/internal/safefs"
	"foundry/state"
)

// launch is what it takes to bring up a sandbox that has nothing in Docker.
type launch struct {
	runtime runtime
	// secrets is nil to start no gateway.
	secrets credentials.Secrets
	// mountable is closed once the worktree and the home exist, and filled once
	// the host has written all their files. Nil stands for closed.
	mountable, filled <-chan struct{}
}

func waitFor(ctx context.Context, closed <-chan struct{}) error {
	if closed == nil {
		return nil
	}
	select {
	case <-closed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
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
	if err := waitFor(ctx, l.mountable); err != nil {
		return err
	}
	// Docker would take a missing one for a file that it can't see.
	for _, dir := range []string{b.Checkout().PrivateDir(), b.HomeDir()} {
		if err := safefs.Dir(dir).Make(0o755); err != nil {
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
		if err := waitFor(inner, l.filled); err != nil {
			return err
		}
		return b.boot(inner, engine, l.secrets)
	})
	return group.Wait()
}

// boot starts a container that exists, and with secrets the gateway too.
func (b *Sandbox) boot(ctx context.Context, engine *compose.Engine, secrets credentials.Secrets) error {
	if err := b.checkMounts(ctx); err != nil {
		return err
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
