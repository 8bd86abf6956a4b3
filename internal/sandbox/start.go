package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"foundry/compose"
	"foundry/credentials"
	"foundry/internal/crashpoint"
	"foundry/internal/fault"
)

// ErrDegraded is in the error of a sandbox that runs, but has no gateway or lacks a service.
var ErrDegraded = errors.New("has no network")

// Start brings the sandbox up with its recorded settings, and repairs what has
// gone stale on the way: a container, network or gateway. It touches no work.
func (b *Sandbox) Start(ctx context.Context) error {
	return b.Locked(ctx, func() error { return b.start(ctx) })
}

func (b *Sandbox) start(ctx context.Context) error {
	if b.Damage != nil {
		return b.Damage
	}
	engine, err := b.Engine(ctx)
	if err != nil {
		return err
	}
	condition, err := engine.Inspect(ctx, b.Container())
	if err != nil {
		return err
	}
	if condition.Paused {
		if err := engine.Unpause(ctx, b.Container()); err != nil {
			return err
		}
	}
	if condition.Running && b.gatewayReady(ctx) == nil {
		if err := b.setStopped(false); err != nil {
			return err
		}
		return b.resume(ctx, engine, false)
	}
	if err := b.stopGateway(ctx); err != nil {
		return err
	}
	secrets, missing := b.gatewaySecrets(ctx)
	if missing != nil {
		secrets = nil
	} else if secrets == nil {
		secrets = credentials.Secrets{}
	}
	if condition.Running && missing == nil {
		// Docker may still be at work on the request of a stop that was killed.
		if err = b.startGateway(ctx, secrets, nil); errors.Is(err, errEndedEarly) {
			condition.Running = false
		}
	}
	if !condition.Running {
		err = b.startContainer(ctx, engine, condition, secrets)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(crashpoint.At("start.launched"), b.setStopped(false), b.touch()); err != nil {
		return err
	}
	err = b.resume(ctx, engine, !condition.Running)
	if missing != nil && ctx.Err() == nil {
		return errors.Join(fmt.Errorf("%s %w: %w", b.Name, ErrDegraded, missing), err)
	}
	return err
}

func (b *Sandbox) startContainer(ctx context.Context, engine *compose.Engine, condition compose.Condition, secrets credentials.Secrets) error {
	if err := b.LostPart(); err != nil {
		return err
	}
	b.manager.Report.Step("Starting %s", b.Name)
	if condition.Exists {
		// Docker refuses if the network, or a cached file that is mounted, has been removed.
		err := b.boot(ctx, engine, secrets)
		if code := fault.CodeOf(err); code != compose.CodeRefused && code != compose.CodeUnseen {
			return err
		}
	}
	cfg, err := b.manager.UserConfig()
	if err != nil {
		return err
	}
	r, err := b.prepareRuntime(ctx, cfg)
	if err != nil {
		return err
	}
	if err := b.clearRuntime(ctx, engine); err != nil {
		return err
	}
	err = b.launch(ctx, launch{runtime: r, secrets: secrets})
	// The subnet or the image may be another now, whether or not all went well.
	return errors.Join(err, b.commit())
}

// clearRuntime removes what holds no work: the root is read-only, and volumes, with the services' data, stay.
func (b *Sandbox) clearRuntime(ctx context.Context, engine *compose.Engine) error {
	if err := b.stopGateway(ctx); err != nil {
		return err
	}
	resources, err := engine.Resources(ctx, b.Owner())
	for _, resource := range resources {
		if resource.Kind != compose.KindVolume {
			err = errors.Join(err, engine.Remove(ctx, resource))
		}
	}
	return err
}

func (b *Sandbox) setStopped(stopped bool) error {
	if b.Stopped == stopped {
		return nil
	}
	b.Stopped = stopped
	return b.save()
}

// Wake makes sure that commands can run, at next to no cost if they can. They
// can without a gateway, so a missing credential is only a warning here.
func (b *Sandbox) Wake(ctx context.Context) error {
	if b.Damage == nil && !b.Stopped && b.gatewayReady(ctx) == nil {
		return nil
	}
	return b.repair(ctx)
}

func (b *Sandbox) repair(ctx context.Context) error {
	err := b.Start(ctx)
	if errors.Is(err, ErrDegraded) {
		b.manager.Report.Warn("%v", err)
		return nil
	}
	return err
}

// Stop ends the sandbox's processes, by force after grace. Its files and home stay.
func (b *Sandbox) Stop(ctx context.Context, grace time.Duration) error {
	return b.Locked(ctx, func() error {
		if b.ID == "" {
			return b.Damage
		}
		if b.manager.isRewinding(b.Name) {
			grace = 0 // Docker would let it run on half a tree meanwhile
		}
		engine, err := b.verifiedEngine(ctx)
		if err != nil {
			return err
		}
		// The gateway goes first, so that the network ends at once. Also, the container waits for the relay.
		if err := errors.Join(b.stopGateway(ctx), crashpoint.At("stop.gateway")); err != nil {
			return err
		}
		if err := errors.Join(engine.Stop(ctx, b.Container(), grace), b.stopServices(ctx, engine, grace), crashpoint.At("stop.container")); err != nil || b.Damage != nil {
			return err
		}
		if err := b.setStopped(true); err != nil {
			return err
		}
		b.SyncOrWarn(ctx)
		return nil
	})
}
