package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"foundry/credentials"
	"foundry/internal/backend"
	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/record"
)

// ErrDegraded is in the error of a sandbox that runs, but has no gateway or lacks a service.
var ErrDegraded = errors.New("has no network")

// Start brings the sandbox up with its recorded settings, and repairs what has
// gone stale on the way: a container, network or gateway. It touches no work.
func Start(ctx context.Context, box *record.Sandbox) error {
	return Locked(ctx, box, func() error { return StartLocked(ctx, box) })
}

func StartLocked(ctx context.Context, box *record.Sandbox) error {
	if box.Damage != nil {
		return box.Damage
	}
	engine, err := box.Engine(ctx)
	if err != nil {
		return err
	}
	condition, err := engine.Inspect(ctx, box.Container())
	if err != nil {
		return err
	}
	if condition.Paused {
		if err := unpause(ctx, engine, box.Container()); err != nil {
			return err
		}
	}
	if condition.Running && GatewayReady(ctx, box) == nil {
		if err := setStopped(box, false); err != nil {
			return err
		}
		return resume(ctx, box, engine, false)
	}
	if err := StopGateway(ctx, box); err != nil {
		return err
	}
	secrets, missing := GatewaySecrets(ctx, box)
	if missing != nil {
		secrets = nil
	} else if secrets == nil {
		secrets = credentials.Secrets{}
	}
	if condition.Running && missing == nil {
		// Docker may still be at work on the request of a stop that was killed.
		if err = startGateway(ctx, box, secrets, nil); errors.Is(err, errEndedEarly) {
			condition.Running = false
		}
	}
	if !condition.Running {
		err = startContainer(ctx, box, engine, condition, secrets)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(crashpoint.At("start.launched"), setStopped(box, false), box.Touch()); err != nil {
		return err
	}
	err = resume(ctx, box, engine, !condition.Running)
	if missing != nil && ctx.Err() == nil {
		return errors.Join(fmt.Errorf("%s %w: %w", box.Name, ErrDegraded, missing), err)
	}
	return err
}

func startContainer(ctx context.Context, box *record.Sandbox, engine backend.Backend, condition backend.Status, secrets credentials.Secrets) error {
	if err := box.CheckFolders(); err != nil {
		return err
	}
	box.Host.Report.Step("Starting %s", box.Name)
	if condition.Exists {
		// Docker refuses if the network, or a cached file that is mounted, has been removed.
		err := boot(ctx, box, engine, secrets)
		if code := fault.CodeOf(err); code != backend.CodeRefused && code != backend.CodeUnseen {
			return err
		}
	}
	cfg, err := box.Host.UserConfig()
	if err != nil {
		return err
	}
	r, err := plan.PrepareRuntime(ctx, box, cfg)
	if err != nil {
		return err
	}
	if err := clearRuntime(ctx, box, engine); err != nil {
		return err
	}
	err = launch(ctx, box, launchOptions{runtime: r, secrets: secrets})
	// The subnet or the image may be another now, whether or not all went well.
	return errors.Join(err, box.SaveReady())
}

// clearRuntime removes what holds no work: the root is read-only, and volumes, with the services' data, stay.
func clearRuntime(ctx context.Context, box *record.Sandbox, engine backend.Backend) error {
	if err := StopGateway(ctx, box); err != nil {
		return err
	}
	return backend.RemoveAll(ctx, engine, box.Owner(), backend.KindContainer, backend.KindNetwork)
}

func setStopped(box *record.Sandbox, stopped bool) error {
	if box.Stopped == stopped {
		return nil
	}
	box.Stopped = stopped
	return box.Save()
}

// EnsureRunning makes sure that commands can run, at next to no cost if they can. They
// can without a gateway, so a missing credential is only a warning here.
func EnsureRunning(ctx context.Context, box *record.Sandbox) error {
	if box.Damage == nil && !box.Stopped && GatewayReady(ctx, box) == nil {
		return nil
	}
	return StartOrWarn(ctx, box)
}

func StartOrWarn(ctx context.Context, box *record.Sandbox) error {
	err := Start(ctx, box)
	if errors.Is(err, ErrDegraded) {
		box.Host.Report.Warn("%v", err)
		return nil
	}
	return err
}

// Stop ends the sandbox's processes, by force after grace. Its files and home stay.
func Stop(ctx context.Context, box *record.Sandbox, grace time.Duration) error {
	return Locked(ctx, box, func() error {
		if box.ID == "" {
			return box.Damage
		}
		if box.Host.IsRewinding(box.Name) {
			grace = 0 // Docker would let it run on half a tree meanwhile
		}
		engine, err := box.VerifiedEngine(ctx)
		if err != nil {
			return err
		}
		// The gateway goes first, so that the network ends at once. Also, the container waits for the relay.
		if err := errors.Join(StopGateway(ctx, box), crashpoint.At("stop.gateway")); err != nil {
			return err
		}
		if err := errors.Join(engine.Stop(ctx, box.Container(), grace), stopServices(ctx, box, engine, grace), crashpoint.At("stop.container")); err != nil || box.Damage != nil {
			return err
		}
		if err := setStopped(box, true); err != nil {
			return err
		}
		SyncOrWarn(ctx, box)
		return nil
	})
}

// ContainerState is the engine's word on the sandbox's container.
func ContainerState(ctx context.Context, box *record.Sandbox) (backend.Status, error) {
	if box.ID == "" {
		return backend.Status{}, nil
	}
	engine, err := box.Engine(ctx)
	if err != nil {
		return backend.Status{}, err
	}
	return engine.Inspect(ctx, box.Container())
}
