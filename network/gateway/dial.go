package gateway

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"golang.org/x/net/proxy"

	"foundry/network"
	"foundry/network/relay"
)

const (
	// nextAddressDelay is the head start that an address has over the next one.
	nextAddressDelay = 250 * time.Millisecond
	// Behind a proxy, outside names often don't resolve at all.
	proxiedLookupTimeout = time.Second
	// publicName has public addresses in every honest resolver. It is looked up, and never dialled.
	publicName = "example.com"
)

// dial connects to a target that the policy allows. The name is resolved once,
// and only addresses that were checked are dialled.
func (u *upstream) dial(ctx context.Context, target network.Target) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if to, ok := u.route(target); ok {
		return dialPlain(ctx, to)
	}
	via, err := u.proxyFor(&url.URL{Scheme: "https", Host: target.String()})
	if err != nil {
		return nil, errors.New("the host's HTTPS_PROXY is not a URL")
	}
	if via != nil {
		if err := u.checkForProxy(ctx, target); err != nil {
			return nil, err
		}
		return u.dialVia(ctx, via, target)
	}
	addrs, err := u.resolve(ctx, target)
	if err != nil {
		return nil, err
	}
	conn, err := dialFirst(ctx, addrs, target.Port)
	if err != nil {
		return nil, err
	}
	addr := conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr()
	// resolve has judged what depends on the host, so from here on only the rules count.
	host := network.HostNetwork{FakeIPs: true}
	allowed := func() bool { return u.hosts.policyFor(ctx).Address(target, addr, host).Allowed() }
	return watchedConn{conn, u.open.add(allowed, func() { relay.Hangup(conn) })}, nil
}

// dialChosen connects to an address that the user set on the host.
func (u *upstream) dialChosen(ctx context.Context, target network.Target) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if to, ok := u.route(target); ok {
		return dialPlain(ctx, to)
	}
	if via, err := u.proxyFor(&url.URL{Scheme: "https", Host: target.String()}); err == nil && via != nil {
		return u.dialVia(ctx, via, target)
	}
	return dialPlain(ctx, target)
}

func dialPlain(ctx context.Context, target network.Target) (net.Conn, error) {
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", target.String())
}

// resolve returns target's addresses that may be dialled, or a refusal if none may.
func (u *upstream) resolve(ctx context.Context, target network.Target) ([]netip.Addr, error) {
	found, err := u.hosts.config.Resolver.LookupNetIP(ctx, "ip", target.Host)
	if err != nil {
		return nil, err
	}
	own, err := ownAddresses()
	if err != nil {
		return nil, err
	}
	host := network.HostNetwork{Own: own}
	host.FakeIPs = slices.ContainsFunc(found, network.IsFakeIP) && u.fakesEveryName(ctx)
	var usable []netip.Addr
	refused := network.Decision{Verdict: network.LocalAddress}
	for _, addr := range found {
		if decision := u.hosts.policyFor(ctx).Address(target, addr, host); decision.Allowed() {
			usable = append(usable, addr.Unmap())
		} else {
			refused = decision
		}
	}
	if len(usable) == 0 {
		return nil, u.hosts.refusal(target, refused)
	}
	return usable, nil
}

// fakesEveryName tells a VPN that answers all names from its range from a private network that has the same range.
func (u *upstream) fakesEveryName(ctx context.Context) bool {
	found, err := u.hosts.config.Resolver.LookupNetIP(ctx, "ip", publicName)
	return err == nil && slices.ContainsFunc(found, network.IsFakeIP)
}

func ownAddresses() ([]netip.Addr, error) {
	found, err := net.InterfaceAddrs()
	var own []netip.Addr
	for _, one := range found {
		if prefix, err := netip.ParsePrefix(one.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own, err
}

// checkForProxy applies the address rules as far as it can: the proxy resolves the name again.
func (u *upstream) checkForProxy(ctx context.Context, target network.Target) error {
	ctx, cancel := context.WithTimeout(ctx, proxiedLookupTimeout)
	defer cancel()
	_, err := u.resolve(ctx, target)
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	}
	return nil
}

// dialFirst returns the first connection that any of addrs accepts.
func dialFirst(ctx context.Context, addrs []netip.Addr, port uint16) (*net.TCPConn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	won, failed := make(chan *net.TCPConn), make(chan error, len(addrs))
	var errs []error
	for next := 0; len(errs) < len(addrs); next++ {
		var headStart <-chan time.Time
		if next < len(addrs) {
			headStart = time.After(nextAddressDelay)
			go func() {
				to := netip.AddrPortFrom(addrs[next], port)
				conn, err := (&net.Dialer{}).DialTCP(ctx, "tcp", netip.AddrPort{}, to)
				if err != nil {
					failed <- err
					return
				}
				select {
				case won <- conn:
				case <-ctx.Done():
					relay.Hangup(conn)
					failed <- ctx.Err()
				}
			}()
		}
		select {
		case conn := <-won:
			return conn, nil
		case err := <-failed:
			errs = append(errs, err)
		case <-headStart:
		}
	}
	return nil, errs[0]
}

type watchedConn struct {
	*net.TCPConn
	forget func()
}

func (c watchedConn) Close() error {
	c.forget()
	return c.TCPConn.Close()
}

// dialVia tunnels through the host's own proxy.
func (u *upstream) dialVia(ctx context.Context, via *url.URL, target network.Target) (net.Conn, error) {
	if via.Scheme == "socks5" || via.Scheme == "socks5h" {
		dialer, err := proxy.FromURL(via, &net.Dialer{})
		if err != nil {
			return nil, err
		}
		return dialer.(proxy.ContextDialer).DialContext(ctx, "tcp", target.String())
	}
	var dialer proxy.ContextDialer = &net.Dialer{}
	port := "80"
	if via.Scheme == "https" {
		dialer, port = &tls.Dialer{Config: u.transports().tls}, "443"
	}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), port)))
	if err != nil {
		return nil, fmt.Errorf("the host's proxy: %w", err)
	}
	defer context.AfterFunc(ctx, func() { relay.Hangup(conn) })()
	if err := askProxy(conn, via.User, target); err != nil {
		relay.Hangup(conn)
		return nil, fmt.Errorf("the host's proxy: %w", err)
	}
	return conn, nil
}

func askProxy(conn net.Conn, login *url.Userinfo, target network.Target) error {
	request := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: target.String()},
		Host: target.String(), Header: http.Header{},
	}
	if login != nil {
		password, _ := login.Password()
		encoded := base64.StdEncoding.EncodeToString([]byte(login.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+encoded)
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	//nolint:bodyclose // The body is the tunnel.
	response, err := http.ReadResponse(bufio.NewReader(byteAtATime{conn}), request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %.100q", response.Status)
	}
	return nil
}

// byteAtATime keeps a buffered reader from taking the server's first bytes with the proxy's answer.
type byteAtATime struct{ conn net.Conn }

func (b byteAtATime) Read(p []byte) (int, error) { return b.conn.Read(p[:min(1, len(p))]) }
