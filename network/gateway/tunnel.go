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
	"slices"
	"time"

	"foundry/internal/audit"
	"foundry/network"
	"foundry/network/githubapi"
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
		dismiss(c, answer, s.refuse(audit.Event{Kind: audit.Connection, Host: address}, malformed(err)))
		return
	}
	// A SOCKS client may have resolved the name itself.
	if host, ok := s.names.hostAt(target.Host); ok {
		target.Host = host
	}
	s.tunnel(c, target, answer)
}

// tunnel connects c to target, if it may. answer tells the client how that went.
// A target with no host is the shared address of the transparent path.
func (s *session) tunnel(c *client, target network.Target, answer func(*refusal) error) {
	c.relax()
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
		dismiss(c, answer, c.refuse(event))
		return
	}
	decision := s.await(s.ctx, target, func() network.Decision { return s.connect(target) })
	if !decision.Allowed() {
		dismiss(c, answer, s.refuse(event, s.byPolicy(target, decision)))
		return
	}
	if s.opens(target, decision) {
		if answer(nil) != nil {
			relay.Hangup(c)
			return
		}
		s.openTunnel(c, target)
		return
	}
	began := time.Now()
	server, err := s.upstream.dial(s.ctx, target)
	if err != nil {
		dismiss(c, answer, s.fail(event, target, err))
		return
	}
	defer relay.Hangup(server)
	defer relay.Hangup(c)
	defer context.AfterFunc(s.ctx, func() { relay.Hangup(server) })()
	event.Rule = decision.Rule
	s.recorder.allowed(event)
	s.recorder.answered(time.Since(began))
	defer s.open.add(func() bool {
		now := s.connect(target)
		return now.Allowed() && !s.opens(target, now)
	}, func() { relay.Hangup(server); relay.Hangup(c) })()
	if answer(nil) == nil {
		relay.Join(&vetted{client: c, vet: func() error { return s.vetHello(c, target) }}, server)
	}
}

func dismiss(c *client, answer func(*refusal) error, refused *refusal) {
	// The refusal is on record, whether or not the client is still there to hear it.
	_ = answer(refused)
	relay.Hangup(c)
}

// connect is the policy's decision, widened by the hosts that the gateway answers itself.
func (g *Gateway) connect(target network.Target) network.Decision {
	decision := g.policy.Load().Connect(target)
	isGit := decision.Verdict != network.Denied && slices.Contains(g.gitHosts(), target)
	if target.Host == ownHost || isGit || g.standsIn(target) {
		return network.Decision{Verdict: network.Allowed, Inspect: true}
	}
	return decision
}

// opens reports whether the gateway must read the requests to target.
func (g *Gateway) opens(target network.Target, decision network.Decision) bool {
	// In a tunnel to github.com, a sandbox with a token of its own could push unseen.
	github := githubapi.Covers(target.Host) || target == network.Target{Host: "github.com", Port: 443}
	return decision.Inspect || target.Port == 80 || g.hasGrant(target) || github
}

// openTunnel serves c as target's own web server would, with TLS or without.
func (s *session) openTunnel(c *client, target network.Target) {
	c.target = target
	first, err := c.peek()
	switch {
	case err != nil:
		relay.Hangup(c)
	case first == tlsHandshake:
		s.web.give(tls.Server(c, s.tls))
	default:
		s.web.give(c)
	}
}

// certificate goes by the target that was checked, whatever name the hello has.
func (g *Gateway) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	return g.config.CA.Leaf(clientOf(hello.Context()).target.Host)
}

// vetted checks a client's first bytes when they come, as some servers speak first.
type vetted struct {
	*client
	vet func() error
}

func (v *vetted) Read(p []byte) (int, error) {
	if vet := v.vet; vet != nil {
		v.vet = nil
		if err := vet(); err != nil {
			return 0, err
		}
	}
	return v.client.Read(p)
}

// vetHello refuses a TLS hello that would pick another site on a shared server.
func (s *session) vetHello(c *client, target network.Target) error {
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
	return s.refuse(audit.Event{Kind: audit.Connection, Host: target.Host, Port: target.Port}, malformed(err))
}

// serverName reads the name in c's TLS hello, if it has one, and puts the hello back.
func serverName(c *client) (string, error) {
	var seen bytes.Buffer
	c.expect()
	name, err := readHello(io.TeeReader(c, &seen))
	c.relax()
	c.putBack(seen.Bytes())
	return name, err
}

func readHello(from io.Reader) (string, error) {
	var name string
	stop := errors.New("hello read")
	err := tls.Server(eavesdrop{from: io.LimitReader(from, maxHelloBytes)}, &tls.Config{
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

// eavesdrop lets crypto/tls read a hello without answering it.
type eavesdrop struct {
	net.Conn
	from io.Reader
}

func (e eavesdrop) Read(p []byte) (int, error) { return e.from.Read(p) }
func (eavesdrop) Write(p []byte) (int, error)  { return len(p), nil }
