package sshserver

import (
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"net/netip"
	"path"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"foundry/internal/fault"
	"foundry/network/relay"
)

// lastDataWait is how long the sandbox gets to read the rest of a forward that the client has closed.
var lastDataWait = 30 * time.Second

// Target is where a client wants a forward to lead: a Host and Port, or else a Socket.
type Target struct {
	Host   string
	Port   uint16
	Socket string
}

func (t Target) String() string {
	if t.Socket != "" {
		return t.Socket
	}
	return net.JoinHostPort(t.Host, strconv.Itoa(int(t.Port)))
}

// addresses returns what to try in the sandbox, in order, or none for a target that isn't the sandbox itself. No name
// is looked up, and an abstract socket is no path.
func (t Target) addresses() (network string, addresses []string) {
	if path.IsAbs(t.Socket) {
		return "unix", []string{t.Socket}
	}
	var hosts []netip.Addr
	addr, _ := netip.ParseAddr(t.Host) // a name gives the zero address, which is neither of the two below
	switch {
	case strings.EqualFold(t.Host, "localhost"), addr.IsUnspecified():
		hosts = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	case addr.IsLoopback():
		hosts = []netip.Addr{addr}
	}
	for _, host := range hosts {
		addresses = append(addresses, netip.AddrPortFrom(host, t.Port).String())
	}
	return "tcp", addresses
}

func readTarget(offer ssh.NewChannel) (Target, bool) {
	var tcp struct {
		Host   string
		Port   uint32
		Origin []byte `ssh:"rest"`
	}
	var unix struct {
		Path     string
		Reserved []byte `ssh:"rest"`
	}
	switch kind, data := offer.ChannelType(), offer.ExtraData(); {
	case kind == "direct-tcpip" && ssh.Unmarshal(data, &tcp) == nil:
		return Target{Host: tcp.Host, Port: uint16(tcp.Port)}, tcp.Port <= math.MaxUint16
	case kind == "direct-streamlocal@openssh.com" && ssh.Unmarshal(data, &unix) == nil:
		return Target{Socket: unix.Path}, true
	}
	return Target{}, false
}

func (s Server) serveForward(ctx context.Context, offer ssh.NewChannel) {
	target, ok := readTarget(offer)
	if !ok {
		reject(offer, ssh.UnknownChannelType, "foundry serves only sessions and local forwards")
		return
	}
	answered := false
	err := s.Sandbox.Forward(ctx, target, func(conn io.ReadWriteCloser) {
		defer relay.Hangup(conn)
		answered = true
		channel, requests, err := offer.Accept()
		if err != nil {
			return // the client has left
		}
		go func() {
			ssh.DiscardRequests(requests)
			// The client has closed the channel. A server that neither reads nor ends must not keep its place.
			time.AfterFunc(lastDataWait, func() { relay.Hangup(conn) })
		}()
		defer context.AfterFunc(ctx, func() { relay.Hangup(conn) })()
		relay.Join(channel, conn)
	})
	if err != nil && answered {
		s.Warn(err)
	} else if err != nil {
		reason := ssh.ConnectionFailed
		if fault.CodeOf(err) == fault.Refused {
			reason = ssh.Prohibited
		}
		text, _ := s.Explain(err)
		// The sandbox may have written the text, and ssh drops the whole connection at a packet that is too long.
		reject(offer, reason, fmt.Sprintf("%.1000s", strings.ReplaceAll(strings.TrimSpace(text), "\n", "; ")))
	}
}
