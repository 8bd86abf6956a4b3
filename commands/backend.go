package commands

import (
	"foundry/compose"
	"foundry/internal/gatewayd"
	"foundry/internal/guest/guestbin"
	"foundry/internal/progress"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/sandbox"
	"foundry/state"
)

// newHost is the one place that names a concrete back end.
func newHost(home state.Home, getenv func(string) string, report progress.Reporter) *record.Host {
	return &record.Host{
		Home: home, Getenv: getenv, Report: report, Driver: compose.Driver{SocketDir: string(home)},
		Commands: run.Runner{}, Volumes: sandbox.Volumes,
		Programs: record.Programs{
			LocateGuest: guestbin.Locate, StartGateway: gatewayd.Start, StopGateway: gatewayd.Stop,
			GatewayReady: gatewayd.Ready, GatewayAlive: gatewayd.Alive,
		},
	}
}
