package sandbox

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"foundry/credentials"
	"foundry/internal/backend"
	"foundry/internal/crashpoint"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
)

// launchOptions is what it takes to bring up a sandbox that has nothing in Docker.
type launchOptions struct {
	runtime plan.Runtime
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
func launch(ctx context.Context, box *record.Sandbox, l launchOptions) error {
	engine, err := box.Engine(ctx)
	if err != nil {
		return err
	}
	group, inner := errgroup.WithContext(ctx)
	group.Go(func() error { return plan.RenderEtc(box, l.runtime) })
	group.Go(func() error { return createNetwork(inner, box, engine) })
	if err := errors.Join(group.Wait(), crashpoint.At("launch.network")); err != nil {
		return err
	}
	spec := plan.Spec(box, l.runtime)
	if err := waitFor(ctx, l.mountable); err != nil {
		return err
	}
	// Docker would take a missing one for a file that it can't see.
	for _, dir := range []string{box.Checkout().SandboxGitDir(), box.HomeDir()} {
		if err := safefs.Dir(dir).Make(0o755); err != nil {
			return err
		}
	}
	group, inner = errgroup.WithContext(ctx)
	group.Go(func() error {
		text, err := box.Host.DriverOrDocker().Render(spec)
		if err != nil {
			return err
		}
		return state.WriteFile(box.Path(record.ComposeFile), text, 0o600)
	})
	group.Go(func() error {
		if err := createVolumes(inner, box, engine, l.runtime); err != nil {
			return err
		}
		main := plan.EmptySpec(box)
		main.Main = spec.Main
		if err := engine.Apply(inner, main); err != nil {
			return err
		}
		if err := crashpoint.At("launch.container"); err != nil {
			return err
		}
		if err := waitFor(inner, l.filled); err != nil {
			return err
		}
		return boot(inner, box, engine, l.secrets)
	})
	return group.Wait()
}

// boot starts a container that exists, and with secrets the gateway too.
func boot(ctx context.Context, box *record.Sandbox, engine backend.Backend, secrets credentials.Secrets) error {
	if err := plan.CheckMounts(ctx, box); err != nil {
		return err
	}
	for _, prepare := range []func() error{func() error { return checkIsolation(box) }, func() error { return makeMountPoints(box) }, func() error { return makeVolumePoints(box) }, box.Checkout().PinGitFile} {
		if err := prepare(); err != nil {
			return err
		}
	}
	start := func() error { return startAndCheck(ctx, box, engine) }
	if secrets == nil {
		return start()
	}
	if err := startGateway(ctx, box, secrets, start); err != nil {
		return err
	}
	return crashpoint.At("launch.gateway")
}
