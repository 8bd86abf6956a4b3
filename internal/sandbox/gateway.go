package sandbox

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"foundry/credentials"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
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
		_, err := box.Host.Programs.StartGateway(inner, gatewayd.Launch{
			Dir: box.Path(), Settings: box.Settings.Gateway, Secrets: secrets,
			Args: []string{string(box.Host.Home), box.Name},
		})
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
