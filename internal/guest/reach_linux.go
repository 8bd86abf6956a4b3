package guest

import (
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"foundry/network/relay"
)

func listen(token string) (places []netip.AddrPort, err error) {
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", ":0")
	if err != nil {
		return nil, err
	}
	go answerAll(listener, token, func() {})
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			places = append(places, netip.AddrPortFrom(prefix.Addr(), listener.Addr().(*net.TCPAddr).AddrPort().Port()))
		}
	}
	return places, nil
}

func answerAll(listener net.Listener, token string, answered func()) {
	// The guest has no log. A listener that fails makes its control fail.
	retrying := relay.Retrying(listener, func(error) {})
	for conn, err := retrying.Accept(); err == nil; conn, err = retrying.Accept() {
		answered()
		_, _ = io.WriteString(conn, token)
		relay.Hangup(conn)
	}
}

// runListener is ListenArgument. It ends once nobody has come for a while.
func runListener(token string) error {
	const patience = 10 * time.Minute
	idle := time.NewTimer(patience)
	// In this order, an answer to the control shows that the other port is served too.
	for _, port := range []int{ClosedPort, ControlPort} {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{Port: port})
		if err != nil {
			return err
		}
		go answerAll(listener, token, func() { idle.Reset(patience) })
	}
	<-idle.C
	return nil
}

func reach(in reachRequest) ([]netip.AddrPort, error) {
	links, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	// A link-local address means nothing without a link, so each is tried.
	var targets []netip.AddrPort
	for _, target := range in.Targets {
		if address := target.Addr(); address.Is4() || !address.IsLinkLocalUnicast() {
			targets = append(targets, target)
			continue
		}
		for _, link := range links {
			targets = append(targets, netip.AddrPortFrom(target.Addr().WithZone(link.Name), target.Port()))
		}
	}
	var tries sync.WaitGroup
	for i, target := range targets {
		tries.Go(func() {
			if !answers(target, in.Token, time.Now().Add(in.Within)) {
				targets[i] = netip.AddrPort{}
			}
		})
	}
	tries.Wait()
	return slices.DeleteFunc(targets, func(target netip.AddrPort) bool { return !target.IsValid() }), nil
}

func answers(target netip.AddrPort, token string, deadline time.Time) bool {
	conn, err := (&net.Dialer{Deadline: deadline}).Dial("tcp", target.String())
	if err != nil {
		return false
	}
	defer relay.Hangup(conn)
	// A connection that was made gets all the time that a call has.
	if conn.SetDeadline(time.Now().Add(callTimeout/4)) != nil {
		return false
	}
	answer := make([]byte, len(token))
	_, err = io.ReadFull(conn, answer)
	return err == nil && string(answer) == token
}
