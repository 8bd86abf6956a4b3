package commands

import (
	"bytes"
	"context"

	"github.com/urfave/cli/v2"

	"foundry/compose"
	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/gatewayd"
	"foundry/internal/guest/guestbin"
	"foundry/internal/kube"
	"foundry/internal/progress"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/sandbox"
	"foundry/state"
)

// drivers is the one place that names the concrete back ends.
type drivers struct {
	docker compose.Driver
	home   state.Home
}

// Find takes a broken config for one that says nothing, since only a command that needs it may fail for that. One that
// so much as names Kubernetes may mean a cluster, and then no engine may stand in.
func (d drivers) Find(getenv func(string) string) (backend.Endpoint, error) {
	cfg, broken := (&record.Host{Getenv: getenv}).UserConfig()
	switch {
	case broken != nil && mayMeanCluster(getenv):
		return backend.Endpoint{}, broken
	case broken == nil && cfg.Backend == config.KubernetesBackend:
		return kube.Find(getenv, cfg.Kubernetes)
	}
	return d.docker.Find(getenv)
}

func mayMeanCluster(getenv func(string) string) bool {
	if chosen := getenv(config.BackendVariable); chosen != "" {
		return chosen != string(config.DockerBackend)
	}
	// The caller reports what keeps the file from being read.
	file, _ := state.ConfigFile(getenv)
	text, _ := config.ReadFile(file)
	return bytes.Contains(text, []byte(config.KubernetesBackend))
}

func (d drivers) Open(ctx context.Context, at backend.Endpoint, report progress.Reporter) (backend.Backend, error) {
	if !at.OnCluster() {
		return d.docker.Open(ctx, at, report)
	}
	cluster, err := kube.Open(at, d.home, report)
	if err != nil {
		return nil, err
	}
	return cluster, nil
}

func (d drivers) Render(spec backend.Spec) ([]byte, error) {
	if spec.Endpoint.OnCluster() {
		return kube.Render(spec)
	}
	return d.docker.Render(spec)
}

func (e *Env) backendFlag() cli.Flag {
	return parsed(&e.backend, "backend", "use the back end `NAME`: docker or kubernetes", config.ParseBackend).
		completes(oneOf(config.DockerBackend, config.KubernetesBackend))
}

func newHost(home state.Home, getenv func(string) string, report progress.Reporter) *record.Host {
	docker := compose.Driver{SocketDir: string(home)}
	return &record.Host{
		Home: home, Getenv: getenv, Report: report, Driver: drivers{docker, home}, FindBuilder: docker.Find,
		Commands: run.Runner{}, Volumes: sandbox.Volumes,
		Programs: record.Programs{
			LocateGuest: guestbin.Locate, StartGateway: gatewayd.Start, StopGateway: gatewayd.Stop,
			GatewayReady: gatewayd.Ready, GatewayAlive: gatewayd.Alive,
		},
	}
}
