package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"foundry/internal/fault"
	"foundry/network/relay"
)

// An honest relay stops at its MaxConnections, and listeners and closing streams add to that.
const maxStreams = 4 * relay.MaxConnections

// session is the life of one stream to a relay.
type session struct {
	gateway   *Gateway
	hosts     *hostRules
	recorder  *recorder
	ctx       context.Context
	mux       *relay.Mux
	web       *handoff
	slots     chan struct{}
	excess    chan struct{}
	bound     Addresses
	listeners sync.Map // listener id to func(*client)
	lastID    int

	// mu guards lastID and local, and is held while the relay is asked to listen.
	mu    sync.Mutex
	local map[string]io.Closer
}

// Serve serves the relay at the other end of stream, and closes stream, which
// must end a Read on it. It calls ready once the relay listens. It returns nil
// when ctx ends, and an error when the stream does; it may then be called again with a new one.
func (g *Gateway) Serve(ctx context.Context, stream io.ReadWriteCloser, ready func(Addresses)) error {
	mux, err := relay.NewMux(stream)
	if err != nil {
		return errors.Join(err, stream.Close())
	}
	defer relay.Hangup(mux)
	life, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(life, func() { relay.Hangup(mux) })

	s := &session{
		gateway: g, hosts: g.hosts, recorder: g.recorder,
		ctx: life, mux: mux, web: newHandoff(), local: map[string]io.Closer{},
		slots: make(chan struct{}, MaxConnections), excess: make(chan struct{}, maxExcess),
	}
	server := s.webServer()
	defer relay.Hangup(server)
	go func() {
		if !errors.Is(server.Serve(s.web), http.ErrServerClosed) {
			cancel()
		}
	}()

	if err = s.listenAll(); err == nil {
		g.session.Store(s)
		defer g.session.CompareAndSwap(s, nil)
		s.syncListeners()
		s.openLinks()
		ready(s.bound)
		err = s.acceptAll()
	}
	return fault.OnlyIf(ctx.Err() == nil, err)
}

// Start is Serve in the background, for a stream whose end its user sees anyway. It returns once the relay listens.
func (g *Gateway) Start(ctx context.Context, stream io.ReadWriteCloser) (bound Addresses, stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	ready, ended := make(chan Addresses, 1), make(chan error, 1)
	go func() { ended <- g.Serve(ctx, stream, func(bound Addresses) { ready <- bound }) }()
	select {
	case bound = <-ready:
		return bound, func() { cancel(); <-ended }, nil
	case err = <-ended:
		defer cancel()
		if ctx.Err() != nil {
			return bound, nil, context.Cause(ctx)
		}
		return bound, nil, fault.New(fault.Gateway, "start the gateway: %w", err)
	}
}

// Connected reports whether a relay is ready.
func (g *Gateway) Connected() bool {
	s := g.session.Load()
	return s != nil && !s.mux.Closed()
}

func (s *session) webServer() *http.Server {
	return &http.Server{
		Handler:           s,
		MaxHeaderBytes:    MaxHeaderBytes,
		ReadHeaderTimeout: greetingTimeout,
		// Longer than clients keep a connection, so that none reuses one as it closes.
		IdleTimeout: 10 * time.Minute,
		HTTP2:       &http.HTTP2Config{MaxConcurrentStreams: 128},
		BaseContext: func(net.Listener) context.Context { return s.ctx },
		ConnContext: withClient,
		// All that it would log is what a sandbox did wrong, as often as the sandbox likes.
		ErrorLog: log.New(io.Discard, "", 0),
	}
}

func (s *session) acceptAll() error {
	for {
		conn, err := s.mux.Accept()
		if err != nil {
			return fmt.Errorf("the relay is gone: %w", err)
		}
		if s.mux.Streams() > maxStreams {
			return errors.New("the relay holds too many streams")
		}
		c := s.takeSlot(conn)
		if c == nil {
			return context.Cause(s.ctx)
		}
		go s.dispatch(c)
	}
}

// dispatch gives c to the function behind its listener, which must see that it is closed.
func (s *session) dispatch(c *client) {
	c.limitGreeting()
	arrival, err := relay.Receive[relay.Accepted](c.Conn)
	handler, _ := s.listeners.Load(arrival.ID)
	if serve, ok := handler.(func(*client)); ok && err == nil {
		c.from = arrival.From
		serve(c)
		return
	}
	relay.Hangup(c)
}
