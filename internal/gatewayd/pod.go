package gatewayd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"foundry/internal/timing"
	"foundry/network/gateway"
	"foundry/network/relay"
)

// pod is a remote gateway.
type pod struct {
	// dir is for its own files, and secrets is where a Secret is mounted.
	dir, secrets string
	log          *log.Logger
	key          tls.Certificate
	calls        calls
	events       eventQueue
	// link is nil while the user's machine is away.
	link atomic.Pointer[peer]
	// trouble is the last failure to reach the relay.
	trouble atomic.Pointer[string]

	mu sync.Mutex
	// daemon is nil until the call "start".
	daemon     *daemon
	disconnect func()
}

// ServePod is the life of a remote gateway. It does nothing until the holder of the key host has told it what to do,
// and never calls the cluster.
func ServePod(ctx context.Context, host relay.Fingerprint) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", PodPort))
	if err != nil {
		return err
	}
	p := &pod{dir: os.TempDir(), secrets: PodSecrets, log: log.New(os.Stderr, "", log.LstdFlags|log.LUTC)}
	return p.serve(ctx, listener, host)
}

func (p *pod) serve(ctx context.Context, listener net.Listener, host relay.Fingerprint) (err error) {
	if p.key, err = relay.NewKey(); err != nil {
		return err
	}
	p.calls, p.disconnect = calls{http.NewServeMux(), p.log}, func() {}
	handle(p.calls, "sync", p.news)
	handle(p.calls, "start", func(config podConfig) (none, error) { return none{}, p.start(config) })
	handle(p.calls, "connect", func(to relayAddress) (none, error) { return none{}, p.connect(ctx, to) })
	defer context.AfterFunc(ctx, func() { relay.Hangup(listener) })()
	relay.ServePinned(listener, relay.Pinned(p.key, host), p.serveLink)
	return p.connect(ctx, relayAddress{})
}

func (p *pod) serveLink(conn net.Conn) {
	mux, err := relay.NewServerMux(impatient{conn})
	if err == nil {
		p.link.Store(&peer{mux})
		defer p.link.Store(nil)
		err = peer{mux}.serve(p.calls, p.log)
	}
	p.log.Printf("the user's machine has left: %v", err)
}

// impatient is a connection that ends after longestSilence.
type impatient struct{ net.Conn }

func (c impatient) Read(data []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(longestSilence)); err != nil {
		return 0, err
	}
	n, err := c.Conn.Read(data)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		// An HTTP server would take a time-out for a reason to try again.
		err = fmt.Errorf("it was silent for %s", longestSilence)
	}
	return n, err
}

func (p *pod) news(stored int64) (news, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := p.events.after(stored)
	if n.Started = p.daemon != nil; n.Started {
		n.Connected, n.Activity = p.daemon.gateway.Connected(), p.daemon.activity()
		n.Activity.Waiting = p.daemon.gateway.Held.Rules()
	}
	if trouble := p.trouble.Load(); trouble != nil {
		n.Trouble = *trouble
	}
	return n, nil
}

// connect gives up the relay that the gateway has, and keeps it connected to another for as long as ctx lasts.
func (p *pod) connect(ctx context.Context, to relayAddress) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.disconnect()
	if p.daemon == nil {
		return nil
	}
	g := p.daemon.gateway
	if g.Close(); to.Address == "" {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	p.disconnect = func() { cancel(); serving.Wait() }
	serving.Go(func() { p.stayConnected(ctx, g, to) })
	return nil
}

// stayConnected checks the relay's key too, since another pod may get the address of one that is lost.
func (p *pod) stayConnected(ctx context.Context, g *gateway.Gateway, to relayAddress) {
	dial := tls.Dialer{NetDialer: &net.Dialer{Timeout: maxRetry}, Config: relay.Pinned(p.key, to.Key)}
	for since := time.Now(); ; {
		conn, err := dial.DialContext(ctx, "tcp", to.Address)
		if err == nil {
			if err = g.Serve(ctx, conn, func(gateway.Addresses) { p.trouble.Store(nil) }); p.trouble.Load() == nil {
				since = time.Now()
			}
		}
		if ctx.Err() != nil {
			return
		}
		if p.trouble.Swap(new(err.Error())) == nil {
			p.log.Printf("connecting again: %v", err)
		}
		if timing.Sleep(ctx, min(max(time.Since(since)/4, 10*minRetry), maxRetry)) != nil {
			return
		}
	}
}
