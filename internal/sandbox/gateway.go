package sandbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"foundry/credentials"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/timing"
)

// startGateway starts the gateway beside startContainer.
func startGateway(
	ctx context.Context, box *record.Sandbox, secrets credentials.Secrets, startContainer func() error,
) error {
	for _, gone := range gatewayd.GonePaths(box.Settings.Gateway) {
		box.Host.Report.Warn("%s goes without %s, as %s is gone; `foundry refresh-credentials %[1]s` gives it yours",
			box.Name, gone.Name, gone.Value)
	}
	group, inner := errgroup.WithContext(ctx)
	over := make(chan struct{})
	group.Go(func() error {
		defer close(over)
		defer timing.Step(ctx, "start the gateway")()
		if err := startGatewayPod(inner, box); err != nil {
			return err
		}
		launch := gatewayLaunch(box)
		launch.Secrets = secrets
		_, err := box.Host.Programs.StartGateway(inner, launch)
		return err
	})
	var unusable error
	group.Go(func() error {
		if unusable = startContainer(); unusable == nil {
			unusable = awaitGateway(ctx, box, over)
		}
		return unusable
	})
	// What is wrong with the container also fails the gateway, less clearly.
	err := group.Wait()
	return cmp.Or(unusable, err)
}

func gatewayLaunch(box *record.Sandbox) gatewayd.Launch {
	args := []string{string(box.Host.Home), box.Name}
	return gatewayd.Launch{Dir: box.Path(), Settings: box.Settings.Gateway, Args: args}
}

var errEndedEarly = errors.New("ended before its gateway was ready")

// awaitGateway waits until over is closed, and fails if the container ends first.
// The gateway itself can't tell that from a container that has yet to start.
func awaitGateway(ctx context.Context, box *record.Sandbox, over <-chan struct{}) error {
	for {
		select {
		case <-over:
			return nil
		case <-time.After(time.Second):
		}
		if container, err := ContainerState(ctx, box); err != nil {
			return err
		} else if !container.Running {
			return fault.New(fault.Failed, "the container of %s %w", box.Name, errEndedEarly).
				Hint("try again; another program may have stopped it")
		}
	}
}

// StopGateway ends the sandbox's gateway, if it has one.
func StopGateway(ctx context.Context, box *record.Sandbox) error {
	if err := stopGatewayProcess(ctx, box); err != nil {
		return err
	}
	return stopGatewayPod(ctx, box)
}

// stopGatewayProcess needs no engine, and leaves a remote gateway's pod.
func stopGatewayProcess(ctx context.Context, box *record.Sandbox) error {
	return box.Host.Programs.StopGateway(ctx, box.Path())
}

// GatewayReady fails unless the gateway runs and has reached the sandbox.
func GatewayReady(ctx context.Context, box *record.Sandbox) error {
	_, err := box.Host.Programs.GatewayReady(ctx, box.Path())
	return err
}

// GatewaySecrets reads the credentials for a gateway, and fails if one is missing, or a proxy's login is.
func GatewaySecrets(ctx context.Context, box *record.Sandbox) (credentials.Secrets, error) {
	if err := gatewayd.CheckProxyLogins(box.Settings.Gateway, box.Host.Getenv); err != nil {
		return nil, err
	}
	return credentials.Resolve(ctx, box.Settings.Gateway.Grants, box.Host.Getenv)
}

// Ports lists the forwarded ports.
func Ports(box *record.Sandbox) ([]gatewayd.Port, error) {
	ports, err := gatewayd.ReadPorts(box.Path())
	return append([]gatewayd.Port{}, ports...), err
}

// HasHostPort reports whether one of the ports has that number on the host.
func HasHostPort(ports []gatewayd.Port, host uint16) bool {
	return slices.ContainsFunc(ports, func(p gatewayd.Port) bool { return p.Host == host })
}

// AddPorts forwards all of the ports, or none. It returns those that are new.
func AddPorts(ctx context.Context, box *record.Sandbox, ports []gatewayd.Port) (added []gatewayd.Port, err error) {
	before, err := Ports(box)
	if err != nil {
		return nil, err
	}
	for _, port := range ports {
		opened, err := gatewayd.AddPort(ctx, box.Path(), port)
		if err != nil {
			for _, undo := range added {
				err = errors.Join(err, gatewayd.RemovePort(context.WithoutCancel(ctx), box.Path(), undo.Host))
			}
			return nil, fault.New(fault.Failed, "%w", err).
				Hint("choose another port of the host, or 0:%d for a free one", port.Sandbox)
		}
		if !HasHostPort(before, opened.Host) && !HasHostPort(added, opened.Host) {
			added = append(added, opened)
		}
	}
	return added, nil
}

// forwardPorts opens the ports that a new sandbox was asked to have.
func forwardPorts(ctx context.Context, p *plan.Plan) error {
	ports, err := gatewayd.ParsePorts(p.Request.Ports)
	if err != nil || len(ports) == 0 {
		return err
	}
	ports, err = AddPorts(ctx, p.Box, ports)
	for _, port := range ports {
		p.Box.Host.Report.Note("127.0.0.1:%d leads to port %d inside", port.Host, port.Sandbox)
	}
	return err
}

// openForwards gives each of the project's ports a free one of the host's, unless the user chose one.
// Those in earlier have had their turn, and the user may have closed them since.
func openForwards(ctx context.Context, box *record.Sandbox, earlier ...uint16) error {
	if len(box.Settings.Project.Forwards) == 0 {
		return nil
	}
	chosen, err := gatewayd.ReadPorts(box.Path())
	if err != nil {
		return err
	}
	for _, number := range box.Settings.Project.Forwards {
		leadsThere := func(port gatewayd.Port) bool { return port.Sandbox == number }
		if slices.Contains(earlier, number) || slices.ContainsFunc(chosen, leadsThere) {
			continue
		}
		if err := openForward(ctx, box, number); err != nil {
			return err
		}
	}
	return nil
}

func openForward(ctx context.Context, box *record.Sandbox, number uint16) error {
	attributes, wanted := box.Settings.Project.Ports[number], gatewayd.Port{Sandbox: number}
	if attributes.RequireLocalPort {
		wanted.Host = number
	}
	port, err := gatewayd.AddPort(ctx, box.Path(), wanted)
	if err != nil && wanted.Host != 0 && ctx.Err() == nil {
		box.Host.Report.Warn("port %d gets another number on the host: %v", number, err)
		port, err = gatewayd.AddPort(ctx, box.Path(), gatewayd.Port{Sandbox: number})
	}
	if err == nil {
		const leads = "%s leads to port %s of %s"
		box.Host.Report.Note(leads, attributes.Address(port.Host), attributes.Name(number), box.Name)
	}
	return err
}
