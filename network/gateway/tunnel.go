package gateway

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"foundry/internal/audit"
	"foundry/network"
	"foundry/network/relay"
)

const (
	tlsHandshake = 0x16
	// Servers skip some records of the other kinds before a hello.
	firstTLSRecord, lastTLSRecord = 0x14, 0x18
	maxHelloBytes                 = 64 << 10
)

// tunnelTo is tunnel for an address as a proxy's client spelled it.
func (s *session) tunnelTo(c *client, address string, answer func(*refusal) error) {
	target, err := network.ParseTarget(address, 0)
	if err != nil {
		turnAway(c, answer, s.recorder.refuse(audit.Event{Kind: audit.Connection, Host: address}, malformed(err)))
		return
	}
	// A SOCKS client may have resolved the name itself.
	if host, ok := s.gateway.names.hostAt(target.Host); ok {
		target.Host = host
	}
	s.tunnel(c, target, answer)
}

// tunnel connects c to target, if it may. answer tells the client how that went.
// A target with no host is the shared address of the transparent path.
func (s *session) tunnel(c *client, target network.Target, answer func(*refusal) error) {
	c.clearDeadline()
	if target.Host == "" {
		if answer(nil) != nil {
			relay.Hangup(c)
			return
		}
		s.serveUnnamed(c, target.Port)
		return
	}
	event := audit.Event{Kind: audit.Connection, Host: target.Host, Port: target.Port}
	if c.refuse != nil {
		turnAway(c, answer, c.refuse(event))
		return
	}
	decide := func(ctx context.Context) network.Decision { return s.hosts.connect(ctx, target) }
	if startUpCalls[target] != nil && decide(s.ctx).Verdict == network.Unlisted {
		if answer(nil) != nil {
			relay.Hangup(c)
			return
		}
		s.openUnlisted(c, target, event)
		return
	}
	ctx, decision, by := s.gateway.Held.await(s.ctx, c.from, target, decide)
	c.once = onceOf(ctx)
	if !decision.Allowed() {
		turnAway(c, answer, s.recorder.refuse(event, s.hosts.refusal(target, decision).dueTo(by)))
		return
	}
	if s.hosts.opens(target, decision) {
		if answer(nil) != nil {
			relay.Hangup(c)
			return
		}
		s.openTunnel(c, target)
		return
	}
	began := time.Now()
	server, err := s.gateway.upstream.dial(ctx, target)
	if err != nil {
		turnAway(c, answer, s.recorder.fail(event, target, err))
		return
	}
	defer relay.Hangup(server)
	defer relay.Hangup(c)
	defer context.AfterFunc(s.ctx, func() { relay.Hangup(server) })()
	event.Rule = decision.Rule
	s.recorder.allowed(event)
	s.recorder.answered(time.Since(began))
	defer s.gateway.open.add(func() bool {
		now := decide(ctx)
		return now.Allowed() && !s.hosts.opens(target, now)
	}, func() { relay.Hangup(server); relay.Hangup(c) })()
	if answer(nil) == nil {
		relay.Join(&checkedClient{client: c, check: func() error { return s.checkHello(c, target) }}, server)
	}
}

func turnAway(c *client, answer func(*refusal) error, refused *refusal) {
	// The refusal is on record, whether or not the client is still there to hear it.
	_ = answer(refused)
	relay.Hangup(c)
}

// openTunnel serves c as target's own web server would, with TLS or without.
func (s *session) openTunnel(c *client, target network.Target) {
	c.target = target
	first, err := c.peek()
	switch {
	case err != nil:
		relay.Hangup(c)
	case first == tlsHandshake:
		s.web.give(tls.Server(c, s.gateway.tls))
	default:
		s.web.give(c)
	}
}

// checkedClient checks a client's first bytes when they come, as some servers speak first.
type checkedClient struct {
	*client
	check func() error
}

func (v *checkedClient) Read(p []byte) (int, error) {
	if check := v.check; check != nil {
		v.check = nil
		if err := check(); err != nil {
			return 0, err
		}
	}
	return v.client.Read(p)
}

// checkHello refuses a TLS hello that would pick another site on a shared server.
func (s *session) checkHello(c *client, target network.Target) error {
	if first, err := c.peek(); err != nil || first < firstTLSRecord || first > lastTLSRecord {
		return err
	}
	if _, err := netip.ParseAddr(target.Host); err == nil || target.IsLoopback() {
		return nil
	}
	name, err := serverName(c)
	if err == nil && (name == "" || name == target.Host) {
		return nil
	}
	if err == nil {
		err = fmt.Errorf("the TLS hello names %s, but the connection is to %s", name, target)
	}
	return s.recorder.refuse(audit.Event{Kind: audit.Connection, Host: target.Host, Port: target.Port}, malformed(err))
}

// serverName reads the name in c's TLS hello, if it has one, and puts the hello back.
func serverName(c *client) (string, error) {
	var seen bytes.Buffer
	c.limitGreeting()
	name, err := readHello(io.TeeReader(c, &seen))
	c.clearDeadline()
	c.putBack(seen.Bytes())
	return name, err
}

func readHello(from io.Reader) (string, error) {
	var name string
	stop := errors.New("hello read")
	err := tls.Server(helloReader{from: io.LimitReader(from, maxHelloBytes)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name = hello.ServerName
			return nil, stop
		},
	}).Handshake()
	if !errors.Is(err, stop) {
		return "", fmt.Errorf("the TLS hello can't be read: %w", err)
	}
	if name == "" {
		return "", nil
	}
	return network.NormalizeHost(name)
}

// helloReader lets crypto/tls read a hello without answering it.
type helloReader struct {
	net.Conn
	from io.Reader
}

func (e helloReader) Read(p []byte) (int, error) { return e.from.Read(p) }
func (helloReader) Write(p []byte) (int, error)  { return len(p), nil }
