package gatewayd

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"foundry/credentials"
	"foundry/internal/fault"
	"foundry/internal/githttp"
	"foundry/internal/timing"
	"foundry/network/gateway"
	"foundry/network/relay"
	"foundry/worktree/push"
)

// PodDialer opens a port-forward to a remote gateway. It returns ErrStopped if the pod is not running.
type PodDialer func(ctx context.Context) (io.ReadWriteCloser, error)

// Remote ties a link to its gateway.
type Remote struct {
	Dial PodDialer
	// SandboxAddress is where the gateway's pod reaches the sandbox's.
	SandboxAddress func(ctx context.Context) (netip.Addr, error)
	// Git is for the pod's own git, and Origin is what the host's pushes with.
	Git    func() githttp.Settings
	Origin func() push.Pusher
}

// connectTimeout is how long a pod gets to listen, and to reach a relay. A network policy takes a moment to apply.
const connectTimeout = 30 * time.Second

// link is the host's side of a remote gateway. It has a relay of its own, so that no command and no forwarded port
// passes through the gateway's pod.
type link struct {
	records
	ca    *credentials.CA
	given startupConfig
	hooks Hooks
	log   *log.Logger

	relay atomic.Pointer[relay.Mux]
	// pod is set while the gateway can be called.
	pod      atomic.Pointer[peer]
	wasReady bool
	// sending orders the changes of the pod's rules.
	sending sync.Mutex
}

// Serve stays in touch with the pod for as long as the relay's stream lasts.
func (l *link) Serve(ctx context.Context, stream io.ReadWriteCloser, ready func(gateway.Addresses)) error {
	mux, err := relay.NewMux(stream)
	if err != nil {
		return errors.Join(err, stream.Close())
	}
	defer relay.Hangup(mux)
	life, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		_, err := mux.Accept()
		cancel(fmt.Errorf("the relay is gone: %w", cmp.Or(err, errors.New("it opened a stream"))))
	}()
	l.relay.Store(mux)
	defer l.relay.Store(nil)
	var lastSaid string
	for {
		err := l.join(life, func() { l.wasReady, lastSaid = true, ""; ready(gateway.Addresses{}) })
		switch {
		case life.Err() != nil:
			return fault.OnlyIf(ctx.Err() == nil, context.Cause(life))
		case !l.wasReady && errors.Is(err, ErrStopped):
			return errors.New("its pod is not running")
		case !l.wasReady, errors.Is(err, ErrStopped):
			return err
		case err.Error() != lastSaid:
			lastSaid = err.Error()
			l.log.Printf("calling the gateway's pod again: %v", err)
		}
		// If life has ended, the next attempt says so at once.
		_ = timing.Sleep(life, syncInterval)
	}
}

// dialPod returns a connection to the pod, and its key. The cluster vouches for the pod, which checks the host's key.
func dialPod(ctx context.Context, dial PodDialer, ca *credentials.CA) (peer, relay.Fingerprint, error) {
	config := relay.Pinned(ca.Key(), "")
	config.VerifyConnection = nil
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	for {
		stream, err := dial(ctx)
		if err != nil {
			return peer{}, "", err
		}
		ours, theirs := net.Pipe()
		go relay.Join(theirs, stream)
		conn := tls.Client(ours, config)
		if err = conn.HandshakeContext(ctx); err == nil {
			mux, err := relay.NewMux(conn)
			return peer{mux}, relay.FingerprintOf(conn.ConnectionState().PeerCertificates[0]), err
		}
		// A port-forward opens whether or not anything listens yet.
		if relay.Hangup(ours); timing.Sleep(ctx, 10*minRetry) != nil {
			return peer{}, "", fmt.Errorf("the gateway's pod doesn't answer: %w", err)
		}
	}
}

// join is the life of one connection to the pod. It calls ready whenever the gateway has its relay.
func (l *link) join(ctx context.Context, ready func()) error {
	pod, key, err := dialPod(ctx, l.hooks.Remote.Dial, l.ca)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var jobs sync.WaitGroup
	defer jobs.Wait()
	defer relay.Hangup(pod)
	defer cancel(nil)
	jobs.Go(func() { cancel(pod.serve(l.hookCalls(), l.log)) })
	if err := l.follow(key); err != nil {
		return err
	}
	n, err := l.catchUp(ctx, pod)
	if err == nil && !n.Started {
		err = l.startPod(ctx, pod)
	}
	if err != nil {
		return err
	}
	l.pod.Store(&pod)
	defer l.pod.Store(nil)
	if err := l.sendRules(ctx); err != nil {
		return err
	}
	jobs.Go(func() { l.sharePushes(ctx, pod) })
	for ; err == nil; n, err = l.catchUp(ctx, pod) {
		if !n.Connected {
			if err := l.introduce(ctx, pod, key); err != nil {
				return err
			}
		}
		ready()
		if err := timing.Sleep(ctx, syncInterval); err != nil {
			return err
		}
	}
	return err
}

func (l *link) startPod(ctx context.Context, pod peer) error {
	if l.given.Rejoin || l.wasReady {
		return errors.New("its pod has no settings")
	}
	bundle, err := l.ca.Bundle(os.Getenv)
	if err != nil {
		return err
	}
	settings := l.given.Settings
	settings.HostEnv = nil
	return tell(ctx, pod, "start", podConfig{
		Name: filepath.Base(l.dir), Settings: settings, Addresses: l.given.Addresses, Secrets: l.given.Secrets,
		CA: l.ca.Export().Reveal(), Roots: bytes.TrimPrefix(bundle, l.ca.CertPEM()), Activity: l.last(),
		Git: l.hooks.Remote.Git(),
	})
}

// introduce starts a relay that pins the gateway's key, and waits until the gateway has reached it.
func (l *link) introduce(ctx context.Context, pod peer, key relay.Fingerprint) error {
	address, err := l.hooks.Remote.SandboxAddress(ctx)
	if err != nil {
		return err
	}
	request := relay.Request{Op: relay.Detach, Address: netip.AddrPortFrom(address, 0).String(), Key: key}
	conn, reply, err := l.relay.Load().Ask(request)
	if err != nil {
		return err
	}
	relay.Hangup(conn)
	// Of what the sandbox says, only the port counts.
	bound, err := netip.ParseAddrPort(reply.Address)
	if err != nil {
		return fmt.Errorf("the relay names no port: %w", err)
	}
	to := relayAddress{netip.AddrPortFrom(address, bound.Port()).String(), reply.Key}
	err = tell(ctx, pod, "connect", to)
	for began := time.Now(); err == nil; err = timing.Sleep(ctx, 5*minRetry) {
		if n, err := l.catchUp(ctx, pod); err != nil || n.Connected {
			return err
		} else if time.Since(began) > connectTimeout {
			return fmt.Errorf("its pod can't reach the sandbox's: %.500q", n.Trouble)
		}
	}
	return err
}
