package gateway

import (
	"context"

	"foundry/internal/audit"
	"foundry/network"
)

// HostPorts lists the ports of the host's loopback that the relay offers on the sandbox's own.
func (g *Gateway) HostPorts() []network.Target {
	if g.config.ProxyOnly {
		return nil
	}
	return g.hosts.policy.Load().HostPorts()
}

// RecordMissed records as refused a connection that never reached the gateway, unless the rules allow its target.
func (g *Gateway) RecordMissed(target network.Target) {
	if decision := g.hosts.connect(context.Background(), target); !decision.Allowed() {
		event := audit.Event{Kind: audit.Connection, Host: target.Host, Port: target.Port}
		g.recorder.record(event, g.hosts.refusal(target, decision))
	}
}
