package gateway

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"

	"foundry/internal/audit"
	"foundry/network"
	"foundry/network/relay"
)

// maxNames is how many names get an address of their own. Later ones share one,
// which serves only TLS and HTTP.
const maxNames = 250

func nameAddress(index int) netip.Addr { return netip.AddrFrom4([4]byte{127, 77, 0, byte(index + 2)}) }

func sharedAddress() netip.Addr { return nameAddress(-1) }

// nameTable gives names addresses on the sandbox's loopback, for programs that
// ignore proxy variables.
type nameTable struct {
	mu     sync.Mutex
	names  []string
	shared bool
}

// assign returns host's address. One of its own is needed only for ports
// other than 80 and 443, where nothing else tells which host is meant.
func (t *nameTable) assign(host string, own bool) netip.Addr {
	t.mu.Lock()
	defer t.mu.Unlock()
	if at := slices.Index(t.names, host); at >= 0 {
		return nameAddress(at)
	}
	if !own || len(t.names) == maxNames {
		t.shared = true
		return sharedAddress()
	}
	t.names = append(t.names, host)
	return nameAddress(len(t.names) - 1)
}

// hostAt returns the name behind an address. That of the shared address is "".
func (t *nameTable) hostAt(address string) (string, bool) {
	if address == sharedAddress().String() {
		return "", true
	}
	names, _ := t.snapshot()
	for i, name := range names {
		if nameAddress(i).String() == address {
			return name, true
		}
	}
	return "", false
}

func (t *nameTable) snapshot() (names []string, shared bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clip(t.names), t.shared
}

// wantedListeners maps addresses in the sandbox to where they lead. Ports 80
// and 443 are taken only once a name was looked up, so that they usually stay
// free for the sandbox's own servers.
func (g *Gateway) wantedListeners(ctx context.Context) map[string]network.Target {
	wanted := map[string]network.Target{}
	if g.config.ProxyOnly {
		return wanted
	}
	add := func(addr netip.Addr, target network.Target) {
		wanted[netip.AddrPortFrom(addr, target.Port).String()] = target
	}
	names, shared := g.names.snapshot()
	if shared {
		add(sharedAddress(), network.Target{Port: 80})
		add(sharedAddress(), network.Target{Port: 443})
	}
	for i, name := range names {
		for _, port := range g.hosts.ports(ctx, name) {
			add(nameAddress(i), network.Target{Host: name, Port: port})
		}
	}
	for _, target := range slices.Concat(g.hosts.policy.Load().HostPorts(), g.hosts.gitHosts()) {
		if addr, err := netip.ParseAddr(target.Host); err == nil && addr.IsLoopback() {
			add(addr, target)
		} else if target.IsLoopback() {
			add(netip.AddrFrom4([4]byte{127, 0, 0, 1}), target)
		}
	}
	return wanted
}

// syncListeners makes the relay's listeners match the rules. An address that a
// program in the sandbox holds is left to it.
func (s *session) syncListeners() {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := s.gateway.wantedListeners(s.ctx)
	for address, listener := range s.local {
		if _, ok := wanted[address]; !ok {
			relay.Hangup(listener)
			delete(s.local, address)
		}
	}
	for address, target := range wanted {
		if s.local[address] != nil {
			continue
		}
		serve := func(c *client) { s.serveDirect(c, target) }
		listener, _, err := s.listen(relay.Request{Network: "tcp", Address: address}, serve)
		if err != nil {
			s.gateway.config.Log.Print(err)
			continue
		}
		s.local[address] = listener
	}
}

// serveDirect serves a client that thinks it has reached target itself.
func (s *session) serveDirect(c *client, target network.Target) {
	s.tunnel(c, target, func(*refusal) error { return nil })
}

// serveUnnamed routes by the TLS server name or the Host header. Where it
// refuses it opens the TLS, so that the client can be told why.
func (s *session) serveUnnamed(c *client, port uint16) {
	c.limitGreeting()
	first, err := c.peek()
	if err != nil {
		relay.Hangup(c)
		return
	}
	if first != tlsHandshake {
		c.port = port
		s.web.give(c)
		return
	}
	name, err := serverName(c)
	if err == nil && name == "" {
		err = errors.New("the TLS hello names no server")
	}
	if err != nil {
		s.recorder.record(audit.Event{Kind: audit.Connection, Port: port}, malformed(err))
		relay.Hangup(c)
		return
	}
	target := network.Target{Host: name, Port: port}
	if s.hosts.connect(s.ctx, target).Allowed() {
		s.serveDirect(c, target)
	} else {
		s.openTunnel(c, target)
	}
}
