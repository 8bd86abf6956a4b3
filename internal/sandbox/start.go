package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"foundry/internal/backend"
	"foundry/internal/crashpoint"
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

// StartLocked is Start for a caller that holds the sandbox's lock.
func StartLocked(ctx context.Context, box *record.Sandbox) error {
	if box.Damage != nil {
		return box.Damage
	}
	engine, err := box.Engine(ctx)
	if err != nil {
		return err
	}
	container, err := engine.Inspect(ctx, box.Container())
	if err == nil && container.Paused {
		err = unpause(ctx, engine, box.Container())
	}
	if err != nil {
		return err
	}
	if container.Running && keepsGateway(ctx, box) {
		if err := setStopped(box, false); err != nil {
			return err
		}
		return resume(ctx, box, engine, false)
	}
	if err := StopGateway(ctx, box); err != nil {
		return err
	}
	secrets, missing := GatewaySecrets(ctx, box)
	if container.Running && missing == nil {
		// The engine may still be at work on the request of a stop that was killed.
		err = startGateway(ctx, box, secrets, func() error { return nil })
		container.Running = !errors.Is(err, errEndedEarly)
	}
	if !container.Running {
		if container.Lost != "" {
			box.Host.Report.Warn("the pod of %s %s; a new one gets its files", box.Name, container.Lost)
		}
		// A pod runs only once.
		reusable := container.Exists && !box.Docker.OnCluster()
		err = startContainer(ctx, &launch{box: box, engine: engine, secrets: secrets}, reusable)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(crashpoint.At("start.launched"), setStopped(box, false), box.Touch()); err != nil {
		return err
	}
	err = resume(ctx, box, engine, !container.Running)
	if missing != nil && ctx.Err() == nil {
		return errors.Join(fmt.Errorf("%s %w: %w", box.Name, ErrDegraded, missing), err)
	}
	return err
}

// startContainer starts the container that the sandbox has, or else makes a new one.
func startContainer(ctx context.Context, l *launch, exists bool) error {
	box := l.box
	if err := box.CheckFolders(); err != nil {
		return err
	}
	box.Host.Report.Step("Starting %s", box.Name)
	if exists {
		if err := plan.RestoreTools(ctx, box); err != nil {
			return err
		}
		err := restart(ctx, l)
		if !isRefusal(err) {
			return err
		}
		if box.Settings.WritableRoot {
			box.Host.Report.Warn("%s gets a new container, with the image's root: %v", box.Name, err)
		}
	}
	if err := prepareRemake(ctx, l); err != nil {
		return err
	}
	if box.InVolumes() {
		if err := plan.CheckVolumes(ctx, box); err != nil {
			return err
		}
	}
	// These hold no work, which a root is not. The volumes, with the services' data, stay.
	if err := backend.RemoveAll(ctx, l.engine, box.Owner(), backend.KindContainer, backend.KindNetwork); err != nil {
		return err
	}
	err := l.run(ctx, only(stepEtc, stepNetwork, stepSpecFile, stepContainer, stepIsolation, stepStart))
	// The subnet or the image may be another now, whether or not all went well.
	return errors.Join(err, box.SaveReady())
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

// StartOrWarn is Start, with only a warning for a sandbox that runs but is degraded.
func StartOrWarn(ctx context.Context, box *record.Sandbox) error {
	return warnIfDegraded(box, Start(ctx, box))
}

func warnIfDegraded(box *record.Sandbox, err error) error {
	if errors.Is(err, ErrDegraded) {
		box.Host.Report.Warn("%v", err)
		return nil
	}
	return err
}

// ContainerState asks the engine about the sandbox's main container.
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

// Stop ends the sandbox's processes, by force after grace. Its files and home stay.
func Stop(ctx context.Context, box *record.Sandbox, grace time.Duration) error {
	return Locked(ctx, box, func() error {
		if box.ID == "" {
			return box.Damage
		}
		if box.Host.IsRewinding(box.Name) {
			grace = 0 // the engine would let it run on half a tree meanwhile
		}
		engine, err := box.VerifiedEngine(ctx)
		if err != nil {
			return err
		}
		// Afterwards this would take a pod of its own. A command that needs the very last commits still starts one.
		synced := box.Docker.OnCluster() && box.Damage == nil && GatewayReady(ctx, box) == nil
		if synced {
			SyncOrWarn(ctx, box)
		}
		if err := stopPrograms(ctx, box, engine, grace); err != nil || box.Damage != nil {
			return err
		}
		if err := setStopped(box, true); err != nil || synced {
			return err
		}
		SyncOrWarn(ctx, box)
		return nil
	})
}

// UsualGrace is how long programs get to end by themselves, unless the user says otherwise.
const UsualGrace = 5 * time.Second

func stopPrograms(ctx context.Context, box *record.Sandbox, engine backend.Backend, grace time.Duration) error {
	if err := CopySession(ctx, box); err != nil && ctx.Err() == nil {
		box.Host.Report.Warn("%s: %v", box.Name, err)
	}
	// The gateway goes first, so that the network ends at once. Also, the container waits for the relay.
	if err := errors.Join(StopGateway(ctx, box), crashpoint.At("stop.gateway")); err != nil {
		return err
	}
	err := errors.Join(engine.Stop(ctx, box.Container(), grace), serviceSet{box, engine}.stop(ctx, grace))
	return errors.Join(err, crashpoint.At("stop.container"))
}
