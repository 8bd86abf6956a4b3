package gateway

import (
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"

	"foundry/internal/audit"
	"foundry/network"
	"foundry/network/relay"
)

// Short, as the addresses mean nothing to the next gateway.
const dnsSeconds = 1

// serveDNS answers from the rules alone: no query leaves the sandbox.
func (s *session) serveDNS(c *client) {
	defer relay.Hangup(c)
	for {
		c.limitGreeting()
		query, err := relay.ReadFrame(c.Conn)
		if err != nil {
			return
		}
		reply, err := answerDNS(query, s.lookUp)
		if err != nil || relay.WriteFrame(c.Conn, reply) != nil {
			return
		}
	}
}

func answerDNS(query []byte, lookUp func(name string, kind dnsmessage.Type) (netip.Addr, bool)) ([]byte, error) {
	var parser dnsmessage.Parser
	head, err := parser.Start(query)
	if err != nil {
		return nil, err
	}
	question, err := parser.Question()
	if err != nil {
		return nil, err
	}
	reply := dnsmessage.Message{
		Header: dnsmessage.Header{
			ID: head.ID, Response: true, Authoritative: true, RecursionDesired: head.RecursionDesired,
			RecursionAvailable: true,
		},
		Questions: []dnsmessage.Question{question},
	}
	switch addr, known := lookUp(question.Name.String(), question.Type); {
	case !known:
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: dnsSeconds},
			Body:   &dnsmessage.AResource{A: addr.As4()},
		}}
	}
	return reply.Pack()
}

func (s *session) lookUp(name string, kind dnsmessage.Type) (netip.Addr, bool) {
	host, err := network.NormalizeHost(name)
	if err != nil {
		s.recorder.record(audit.Event{Kind: audit.DNS, Host: name}, malformed(err))
		return netip.Addr{}, false
	}
	target := network.Target{Host: host, Port: 443}
	if target.IsLoopback() {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
	}
	ports, decision := s.hosts.ports(s.ctx, host), s.hosts.connect(s.ctx, target)
	// While someone can approve, the client goes on to connect, and waits there.
	if len(ports) == 0 && !decision.Allowed() && (decision.Verdict != network.Unlisted || !s.gateway.Held.watched()) {
		// An AAAA query comes with an A query, and a reverse one asks about the sandbox's own addresses.
		if kind != dnsmessage.TypeAAAA && !strings.HasSuffix(host, ".arpa") {
			s.recorder.record(audit.Event{Kind: audit.DNS, Host: host}, s.hosts.refusal(target, decision))
		}
		return netip.Addr{}, false
	}
	otherPorts := slices.ContainsFunc(ports, func(port uint16) bool { return port != 80 && port != 443 })
	addr := s.gateway.names.assign(host, otherPorts)
	if kind == dnsmessage.TypeA {
		s.syncListeners()
	}
	return addr, true
}
