package gateway

import (
	"errors"
	"fmt"
	"io"
	"net"

	"foundry/network/relay"
)

// DialGuest starts a call to the sandbox's guest, over the relay's stream. It doesn't wait for an answer.
func (g *Gateway) DialGuest() (*relay.Conn, error) {
	s := g.session.Load()
	if s == nil {
		return nil, errors.New("the gateway has no relay")
	}
	return s.mux.OpenGuest()
}

// Link leads from a port of the sandbox's localhost to one of its services.
type Link struct {
	Port uint16 `json:"port"`
	// To is SERVICE:PORT.
	To string `json:"to"`
}

// openLinks has the relay carry the links by itself. A port that a program in
// the sandbox has taken doesn't cost the sandbox its network.
func (s *session) openLinks() {
	for _, link := range s.gateway.config.Settings.Links {
		address := fmt.Sprintf("127.0.0.1:%d", link.Port)
		request := relay.Request{Op: relay.Listen, Network: "tcp", Address: address, To: link.To}
		if _, _, err := s.mux.Ask(request); err != nil {
			s.gateway.config.Log.Printf("%s doesn't lead to %s: %v", request.Address, link.To, err)
		}
	}
}

// DialSandbox connects to a port of the sandbox's loopback.
func (g *Gateway) DialSandbox(port uint16) (net.Conn, error) {
	return g.dialInside(fmt.Sprintf("localhost:%d", port))
}

// DialProxy connects to the proxy from inside, so that the sandbox's rules apply to the caller's requests.
func (g *Gateway) DialProxy() (net.Conn, error) { return g.dialInside(g.config.Addresses.Proxy) }

func (g *Gateway) dialInside(address string) (net.Conn, error) {
	s := g.session.Load()
	if s == nil {
		return nil, errors.New("the gateway has no relay")
	}
	conn, _, err := s.mux.Ask(relay.Request{Op: relay.Dial, Network: "tcp", Address: address})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (s *session) listenAll() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	want := s.gateway.config.Addresses
	proxy := relay.Request{Network: "tcp", Address: want.Proxy, Evict: true}
	if _, s.bound.Proxy, err = s.listen(proxy, s.serveProxy); err != nil {
		return err
	}
	if s.gateway.config.Settings.SSHAgent {
		agent := relay.Request{Network: "unix", Address: want.SSHAgent}
		if _, s.bound.SSHAgent, err = s.listen(agent, s.gateway.serveSSHAgent); err != nil {
			return err
		}
	}
	if want.DNS == NoDNS {
		return nil
	}
	dns := relay.Request{Network: "tcp", Address: want.DNS, Evict: true}
	if _, s.bound.DNS, err = s.listen(dns, s.serveDNS); err != nil {
		return err
	}
	_, _, err = s.listen(relay.Request{Network: "udp", Address: s.bound.DNS, Evict: true}, s.serveDNS)
	if err == nil && want.DNS == DNSAddress+":53" {
		_, _, err = s.listen(relay.Request{Network: "udp", Address: dockerDNS, Evict: true}, s.serveDNS)
	}
	return err
}

// listen has the relay listen until the result is closed. The caller holds s.mu.
func (s *session) listen(request relay.Request, serve func(*client)) (io.Closer, string, error) {
	s.lastID++
	request.Op, request.ID = relay.Listen, s.lastID
	s.listeners.Store(request.ID, serve)
	conn, reply, err := s.mux.Ask(request)
	if err != nil {
		s.listeners.Delete(request.ID)
		return nil, "", fmt.Errorf("listen on %s in the sandbox: %w", request.Address, err)
	}
	return conn, reply.Address, nil
}
