package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/timing"
)

// A remote gateway has two parts: its pod, and on this machine the process that is its link. The sandbox has a network
// for as long as the pod runs.

func gatewayRunner(ctx context.Context, box *record.Sandbox) (backend.GatewayRunner, error) {
	engine, err := box.Engine(ctx)
	if err != nil {
		return nil, err
	}
	return backend.As[backend.GatewayRunner](engine)
}

// GatewayPodDialer returns the way to the sandbox's remote gateway.
func GatewayPodDialer(box *record.Sandbox) gatewayd.PodDialer {
	return func(ctx context.Context) (io.ReadWriteCloser, error) {
		runner, err := gatewayRunner(ctx, box)
		if err != nil {
			return nil, err
		}
		stream, err := runner.ForwardPort(ctx, record.GatewayPod(box), gatewayd.PodPort)
		if errors.Is(err, backend.ErrNotRunning) {
			return nil, gatewayd.ErrStopped
		}
		return stream, err
	}
}

// Address is where a remote gateway reaches the sandbox.
func Address(ctx context.Context, box *record.Sandbox) (netip.Addr, error) {
	runner, err := gatewayRunner(ctx, box)
	if err != nil {
		return netip.Addr{}, err
	}
	return runner.Address(ctx, box.Container())
}

// GatewayPodState asks the engine about a remote gateway. Any other has the zero status.
func GatewayPodState(ctx context.Context, box *record.Sandbox) (backend.Status, error) {
	if !box.HasRemoteGateway() {
		return backend.Status{}, nil
	}
	engine, err := box.Engine(ctx)
	if err != nil {
		return backend.Status{}, err
	}
	return engine.Inspect(ctx, record.GatewayPod(box))
}

func startGatewayPod(ctx context.Context, box *record.Sandbox) error {
	if !box.HasRemoteGateway() {
		return nil
	}
	defer timing.Step(ctx, "start the gateway's pod")()
	engine, err := box.Engine(ctx)
	if err != nil {
		return err
	}
	spec, err := plan.GatewaySpec(ctx, box)
	if err != nil {
		return err
	}
	if err := engine.Apply(ctx, spec); err != nil {
		return err
	}
	return engine.Start(ctx, record.GatewayPod(box))
}

// stopGatewayPod first copies the pod's last records. The pod goes even if it doesn't give them.
func stopGatewayPod(ctx context.Context, box *record.Sandbox) error {
	pod, err := GatewayPodState(ctx, box)
	if err != nil || !pod.Exists {
		return err
	}
	if pod.Running {
		if err := gatewayd.Finish(ctx, box.Path(), GatewayPodDialer(box)); err != nil && ctx.Err() == nil {
			box.Host.Report.Warn("the audit log of %s may lack its gateway's last events: %v", box.Name, err)
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	engine, err := box.Engine(ctx)
	if err != nil {
		return err
	}
	return engine.Stop(ctx, record.GatewayPod(box), 0)
}

// worksAlone reports whether the sandbox may be at work with a remote gateway that has no link.
func worksAlone(box *record.Sandbox) bool {
	if !box.HasRemoteGateway() || box.Stopped || box.Damage != nil || box.Phase != record.Ready {
		return false
	}
	_, linked := box.Host.Programs.GatewayAlive(box.Path())
	return !linked
}

// CatchUp copies the state of an agent that has worked on without this machine. It starts nothing, and takes no lock.
func CatchUp(ctx context.Context, box *record.Sandbox) error {
	if !worksAlone(box) {
		return nil
	}
	return CopySession(ctx, box)
}

// Rejoin gives a remote gateway that has worked on without this machine a new link. That brings the gateway the
// current rules, and the host the audit log, the counters and the agent's state. It starts no pod, and so needs no
// credential. For any other sandbox it does nothing.
func Rejoin(ctx context.Context, box *record.Sandbox) error {
	if !worksAlone(box) {
		return nil
	}
	// Others may be reading the caller's record.
	now := *box
	return Locked(ctx, &now, func() error {
		if !worksAlone(&now) {
			return nil
		}
		container, err := ContainerState(ctx, &now)
		if err == nil && container.Running {
			_, err = rejoin(ctx, &now)
		}
		return err
	})
}

// CopyAuditLog brings the host the events of a remote gateway up to this moment, if that runs.
func CopyAuditLog(ctx context.Context, box *record.Sandbox) error {
	if err := Rejoin(ctx, box); err != nil || !box.HasRemoteGateway() {
		return err
	}
	err := GatewayReady(ctx, box)
	return fault.OnlyIf(!errors.Is(err, gatewayd.ErrNotRunning), err)
}

// rejoin replaces the link of a running sandbox, if its gateway's pod runs. The caller holds the sandbox's lock.
func rejoin(ctx context.Context, box *record.Sandbox) (joined bool, _ error) {
	pod, err := GatewayPodState(ctx, box)
	if err != nil || !pod.Running {
		return false, err
	}
	if err := stopGatewayProcess(ctx, box); err != nil {
		return false, err
	}
	launch := gatewayLaunch(box)
	launch.Rejoin = true
	if _, err := box.Host.Programs.StartGateway(ctx, launch); err != nil {
		return false, fmt.Errorf("reach the remote gateway of %s: %w", box.Name, err)
	}
	return true, CopySession(ctx, box)
}

// keepsGateway reports whether a running sandbox's gateway works, or does once it has a new link.
func keepsGateway(ctx context.Context, box *record.Sandbox) bool {
	if GatewayReady(ctx, box) == nil {
		return true
	}
	joined, err := rejoin(ctx, box)
	if err != nil && ctx.Err() == nil {
		box.Host.Report.Warn("%v", err)
	}
	return joined
}
