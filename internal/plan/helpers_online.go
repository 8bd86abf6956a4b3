package plan

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"foundry/credentials"
	"foundry/internal/audit"
	"foundry/internal/backend"
	"foundry/internal/gatewayd"
	"foundry/internal/guest"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/toolchain"
	"foundry/network"
	"foundry/network/gateway"
	"foundry/network/relay"
	"foundry/state"
)

// ErrOffline says that nothing can be downloaded for a sandbox: its network mode forbids that, or no registry answers.
var ErrOffline = toolchain.ErrOffline

// WithOnlineHelper calls use with the guest of a temporary container. Its only way out is a gateway in this process,
// which has no credential, and allows those of registries that the sandbox doesn't deny. The sandbox need not exist
// yet. Whatever the container has started is ended before this returns.
//
// Package tools try again for minutes. So if a registry can't be reached before any has answered, use is cancelled,
// and the error is ErrOffline.
func WithOnlineHelper(
	ctx context.Context, box *record.Sandbox, helper backend.Container, registries []network.Rule,
	use func(context.Context, *guest.Client) error,
) error {
	return withHelperGateway(ctx, box, helper, registries,
		func(ctx context.Context, client *guest.Client, _ *helperGateway) error { return use(ctx, client) })
}

// CheckOnline returns ErrOffline for a sandbox whose network mode leaves out the registries.
func CheckOnline(box *record.Sandbox) error {
	if box.Settings.Gateway.Mode != network.Limited {
		return fmt.Errorf("%w, as the network mode is %s", ErrOffline, box.Settings.Gateway.Mode)
	}
	return nil
}

func withHelperGateway(
	ctx context.Context, box *record.Sandbox, helper backend.Container, registries []network.Rule,
	use func(context.Context, *guest.Client, *helperGateway) error,
) (err error) {
	if err := CheckOnline(box); err != nil {
		return err
	}
	// The container belongs to no sandbox, so this lock is what keeps cleanup from it.
	lock, err := state.AcquireShared(ctx, box.Host.LockPath(""), nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	proxy, err := newHelperGateway(ctx, box, registries, cancel)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, proxy.close()) }()
	stream, err := proxy.startContainer(ctx, box, helper)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stream.Close()) }()
	_, stop, err := proxy.Start(ctx, stream)
	if err != nil {
		return err
	}
	defer stop()
	client := &guest.Client{
		Gateway: func(context.Context) (io.ReadWriteCloser, error) { return proxy.DialGuest() },
		Connect: func(context.Context) (io.ReadWriteCloser, error) {
			return nil, errors.New("the temporary container has ended")
		},
	}
	if err = proxy.explain(use(ctx, client, proxy)); err == nil && box.InVolumes() {
		err = copyBack(ctx, client, helper.Mounts)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return errors.Join(err, client.Close())
}

// guestBundle is where a temporary container has the certificates that it trusts.
const guestBundle = "/foundry/" + record.CAFile

// helperGateway serves one temporary container.
type helperGateway struct {
	*gateway.Gateway
	// bundle is the host's path of the certificates that the container trusts.
	bundle string

	auditFailure sync.Once
	auditErr     error
}

func newHelperGateway(
	ctx context.Context, box *record.Sandbox, registries []network.Rule, giveUp context.CancelCauseFunc,
) (*helperGateway, error) {
	own, g := box.Settings.Gateway, &helperGateway{}
	group, err := network.ParseAllow("group:" + network.GroupRegistries)
	if err != nil {
		return nil, err
	}
	config := gateway.Config{Getenv: box.HostGetenv, Name: box.Name, Settings: gateway.Settings{
		Mode: own.Mode, Allow: []network.Rule{group}, Deny: own.Deny,
		Registries: registries, NPMRegistry: own.NPMRegistry, ConnectTo: own.ConnectTo, FollowRedirects: true,
	}}
	if box.ID != "" {
		added, err := gatewayd.ReadRules(box.Path())
		if err != nil {
			return nil, err
		}
		config.Settings.Deny = slices.Concat(own.Deny, added.Deny)
	}
	config.Audit = func(event audit.Event) {
		if event.Reason == gateway.ReasonUnreachable && g.Usage().Answers == 0 {
			giveUp(fmt.Errorf("%w: %s", ErrOffline, event.Detail))
		}
		if box.ID == "" {
			return
		}
		if err := audit.Append(box.Path(), event); err != nil {
			g.auditFailure.Do(func() { g.auditErr = fmt.Errorf("write the audit log: %w", err) })
		}
	}
	if config.CA, g.bundle, err = helperCA(ctx, box); err != nil {
		return nil, err
	}
	g.Gateway, err = gateway.New(config)
	return g, err
}

const javaSuffix = ".jks"

// helperCA returns the CA that the home's temporary containers share, and a file with it and the host's roots.
// Java's form of that file lies beside it, with javaSuffix.
func helperCA(ctx context.Context, box *record.Sandbox) (ca *credentials.CA, bundle string, err error) {
	dir := box.Host.Home.Cache("helper")
	err = state.WithLock(ctx, box.Host.Home.Lock("helper", "authority"), nil, func() error {
		if err := safefs.Dir(dir).Make(0o700); err != nil {
			return err
		}
		if ca, err = credentials.EnsureCA(dir); err != nil {
			return err
		}
		roots, err := ca.Bundle(box.HostGetenv)
		if err != nil {
			return err
		}
		// Named by its content, so that no file changes under a container that is about to mount it.
		bundle = filepath.Join(dir, fmt.Sprintf("roots-%.8x.pem", sha256.Sum256(roots)))
		if safefs.Exists(bundle) && safefs.Exists(bundle+javaSuffix) {
			return nil
		}
		javaTrust, err := javaTrustStore(roots)
		if err != nil {
			return err
		}
		return errors.Join(state.WriteFile(bundle, roots, 0o644), state.WriteFile(bundle+javaSuffix, javaTrust, 0o644))
	})
	return ca, bundle, err
}

// startContainer returns the stream to the helper's guest, which is its relay too. helper's own variables win.
func (g *helperGateway) startContainer(
	ctx context.Context, box *record.Sandbox, helper backend.Container,
) (io.ReadWriteCloser, error) {
	facts, err := box.EngineFacts(ctx)
	if err != nil {
		return nil, err
	}
	env := gateway.Environment(guestBundle, nil)
	maps.Copy(env, helper.Env)
	helper.Env = env
	helper.Mounts = append(slices.Clone(helper.Mounts), ownFile(facts, g.bundle, guestBundle),
		ownFile(facts, g.bundle+javaSuffix, guestJavaTrust))
	stream, err := StartOfflineHelper(ctx, box, helper, box.Host.Owner())
	if err != nil {
		return nil, err
	}
	return relay.CloseOnce(stream), nil
}

// explain adds the refused hosts to a failure, since few package tools name them.
func (g *helperGateway) explain(err error) error {
	var hosts []string
	for _, refusal := range g.Refusals() {
		hosts = append(hosts, refusal.Host)
	}
	if err == nil || len(hosts) == 0 {
		return err
	}
	return fmt.Errorf("%w\nthe gateway refused %s", err, safefs.AbridgeList(hosts))
}

func (g *helperGateway) close() error {
	g.Close()
	g.auditFailure.Do(func() {})
	return g.auditErr
}
