package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"foundry/compose"
	"foundry/credentials"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/githttp"
	"foundry/internal/timing"
	"foundry/network"
	"foundry/network/gateway"
	"foundry/network/relay"
	"foundry/worktree"
)

// gatewaySettings works out what a new sandbox may reach, and with which credentials.
func (r Request) gatewaySettings(m *Manager, cfg config.Config) (s gatewayd.Settings, err error) {
	s = gatewayd.Settings{Mode: cfg.Network.Mode, Allow: slices.Clone(cfg.Network.Allow), Deny: cfg.Network.Deny, ConnectTo: cfg.Network.ConnectTo}
	if r.Network != "" {
		s.Mode = r.Network
	}
	if s.Mode == network.None && len(r.Allow) > 0 {
		return s, fault.New(fault.Usage, "--allow has no effect when the network mode is none").Hint("leave it out, or use --network limited")
	}
	for _, text := range slices.Concat(r.Allow, []string{"group:agents", "group:" + network.GroupRegistries}) {
		rule, err := network.ParseAllow(text)
		if err != nil {
			return s, fault.New(fault.Usage, "%w", err)
		}
		s.Allow = append(s.Allow, rule)
	}
	if err := r.grant(&s, cfg, m.Getenv); err != nil {
		return s, err
	}
	if s.HostEnv, err = gatewayd.RecordHostEnv(m.Getenv); err != nil {
		return s, err
	}
	return s, s.Validate()
}

func (b *Sandbox) gatewayEnvironment() []string {
	var env []string
	direct := append(b.localNames(), worktree.Slug(b.Name))
	if b.Subnet.IsValid() {
		direct = append(direct, b.Subnet.String())
	}
	for name, value := range gateway.Environment(guestCA, b.Settings.Gateway.Grants, direct...) {
		env = append(env, name+"="+value)
	}
	if b.Settings.Gateway.SSHAgent {
		env = append(env, "SSH_AUTH_SOCK="+gateway.SSHAgentSocket)
	}
	return env
}

// startGateway starts the gateway beside startContainer, which may be nil for a container that runs.
func (b *Sandbox) startGateway(ctx context.Context, secrets credentials.Secrets, startContainer func() error) error {
	b.warnOfGonePaths()
	group, inner := errgroup.WithContext(ctx)
	over := make(chan struct{})
	group.Go(func() error {
		defer close(over)
		defer timing.Step(ctx, "start the gateway")()
		_, err := gatewayd.Start(inner, gatewayd.Launch{
			Dir: b.Path(), Settings: b.Settings.Gateway, Secrets: secrets, Args: []string{string(b.manager.Home), b.Name},
		})
		return err
	})
	var unusable error
	group.Go(func() error {
		if startContainer != nil {
			unusable = startContainer()
		}
		if unusable == nil {
			unusable = b.awaitGateway(ctx, over)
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
func (b *Sandbox) awaitGateway(ctx context.Context, over <-chan struct{}) error {
	for {
		select {
		case <-over:
			return nil
		case <-time.After(time.Second):
		}
		if condition, err := b.Condition(ctx); err != nil {
			return err
		} else if !condition.Running {
			return fault.New(fault.Failed, "the container of %s %w", b.Name, errEndedEarly).Hint("try again; another program may have stopped it")
		}
	}
}

func (b *Sandbox) stopGateway(ctx context.Context) error { return gatewayd.Stop(ctx, b.Path()) }

func (b *Sandbox) gatewayReady(ctx context.Context) error {
	_, err := gatewayd.Ready(ctx, b.Path())
	return err
}

// isGatewayRuntimeFile tells the key, lock, socket and log of one gateway from
// the rules and counts that follow the sandbox.
func isGatewayRuntimeFile(name string) bool {
	return name == "ca.pem" || strings.HasPrefix(name, "gateway.")
}

// ServeGateway is the life of the named sandbox's gateway process.
func (m *Manager) ServeGateway(ctx context.Context, name string) error {
	box, err := m.read(name)
	if err != nil {
		return err
	}
	if box.Damage != nil {
		return box.Damage
	}
	return gatewayd.Main(ctx, gatewayd.Hooks{
		Connect: box.startRelay,
		Git:     githttp.New(name, &servedGit{box: box}),
		Tasks: []func(context.Context) error{box.watchWork, func(ctx context.Context) error {
			box.followCommits(ctx, func(err error) { box.logInGateway(fmt.Errorf("sync: %w", err)) })
			return nil
		}},
	})
}

func (b *Sandbox) logInGateway(err error) { fmt.Fprintln(os.Stderr, err) }

func (b *Sandbox) startRelay(ctx context.Context) (io.ReadWriteCloser, error) {
	process, err := b.startExec(ctx, b.Container(), compose.Command{Args: []string{guestRelay, relay.Argument}, User: relayUser(), Dir: "/"}, true)
	if compose.IsNotRunning(err) {
		return nil, gatewayd.ErrStopped
	}
	if err != nil {
		return nil, err
	}
	return process.Stream(nil), nil
}
