package access

import (
	"context"
	"strings"

	"foundry/credentials"
	"foundry/internal/gatewayd"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

// renewHostEnv records the caller's proxy, CA files and ssh agent, and stops a gateway that has others.
func renewHostEnv(ctx context.Context, box *record.Sandbox) error {
	renewed := *box
	variables, changed, err := gatewayd.RenewHostEnv(box.Settings.Gateway, box.Host.Getenv)
	if err != nil || len(changed) == 0 {
		return err
	}
	renewed.Settings.Gateway.HostEnv = variables
	// A gateway is stopped only for one that can start.
	if _, err := sandbox.GatewaySecrets(ctx, &renewed); err != nil {
		return err
	}
	// In this order, no kill leaves a gateway that differs from its record.
	if err := sandbox.StopGateway(ctx, box); err != nil {
		return err
	}
	box.Settings = renewed.Settings
	if err := box.SaveReady(); err != nil {
		return err
	}
	box.Host.Report.Note("%s now has this command's %s", box.Name, strings.Join(changed, ", "))
	return nil
}

// RefreshCredentials reads each credential from its source again. A running
// sandbox uses the new values at once, and a degraded one gets its gateway back.
// It also takes over the proxy, CA files and ssh agent that the caller has set.
func RefreshCredentials(ctx context.Context, box *record.Sandbox) error {
	if err := sandbox.Rejoin(ctx, box); err != nil {
		return err
	}
	return sandbox.Locked(ctx, box, func() error {
		if box.Damage != nil {
			return box.Damage
		}
		if err := renewHostEnv(ctx, box); err != nil {
			return err
		}
		if _, alive := gatewayd.Alive(box.Path()); !alive {
			container, err := sandbox.ContainerState(ctx, box)
			if err != nil {
				return err
			}
			if container.Running {
				return sandbox.StartLocked(ctx, box)
			}
		}
		secrets, err := credentials.Resolve(ctx, box.Settings.Gateway.Grants, box.Host.Getenv)
		if err != nil {
			return err
		}
		return gatewayd.Refresh(ctx, box.Path(), secrets)
	})
}
