package sandbox

import (
	"context"
	"strings"

	"foundry/credentials"
	"foundry/internal/gatewayd"
)

// hostGetenv is the host's environment with the proxy, CA files and ssh agent that the sandbox was made with.
func (b *Sandbox) hostGetenv(name string) string {
	return gatewayd.HostGetenv(b.Settings.Gateway, b.manager.Getenv)(name)
}

// gatewaySecrets reads the credentials for a gateway, and fails if one is missing, or a proxy's login is.
func (b *Sandbox) gatewaySecrets(ctx context.Context) (credentials.Secrets, error) {
	if err := gatewayd.CheckProxyLogins(b.Settings.Gateway, b.manager.Getenv); err != nil {
		return nil, err
	}
	return credentials.Resolve(ctx, b.Settings.Gateway.Grants, b.manager.Getenv)
}

func (b *Sandbox) warnOfGonePaths() {
	for _, gone := range gatewayd.GonePaths(b.Settings.Gateway) {
		b.manager.Report.Warn("%s goes without %s, as %s is gone; `foundry refresh-credentials %[1]s` gives it yours",
			b.Name, gone.Name, gone.Value)
	}
}

// renewHostEnv records the caller's proxy, CA files and ssh agent, and stops a gateway that has others.
func (b *Sandbox) renewHostEnv(ctx context.Context) error {
	renewed := *b
	variables, changed, err := gatewayd.RenewHostEnv(b.Settings.Gateway, b.manager.Getenv)
	if err != nil || len(changed) == 0 {
		return err
	}
	renewed.Settings.Gateway.HostEnv = variables
	// A gateway is stopped only for one that can start.
	if _, err := renewed.gatewaySecrets(ctx); err != nil {
		return err
	}
	// In this order, no kill leaves a gateway that differs from its record.
	if err := b.stopGateway(ctx); err != nil {
		return err
	}
	b.Settings = renewed.Settings
	if err := b.commit(); err != nil {
		return err
	}
	b.manager.Report.Note("%s now has this command's %s", b.Name, strings.Join(changed, ", "))
	return nil
}
