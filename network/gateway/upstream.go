package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"

	"foundry/credentials"
	"foundry/internal/fault"
	"foundry/network"
)

const dialTimeout = 20 * time.Second

// upstream makes the connections to servers.
type upstream struct {
	hosts *hostRules
	open  *openSet
	// routes has port 0 in a key that covers every port.
	routes   map[network.Target]network.Target
	proxyFor func(*url.URL) (*url.URL, error)
	// transports is lazy, as reading the host's roots would delay the start.
	transports func() *transports
	made       atomic.Pointer[transports]
}

// transports keep their pools apart, so that no request gets a connection
// that was made under another's right.
type transports struct {
	tls *tls.Config
	// checked dials what the policy allows.
	checked *http.Transport
	// chosen dials the base URLs that the user set.
	chosen *http.Transport
	// proxied hands plain HTTP to the host's proxy.
	proxied *http.Transport
}

func newUpstream(hosts *hostRules, open *openSet) (*upstream, error) {
	routes, err := parseRoutes(hosts.config.Settings.ConnectTo)
	if err != nil {
		return nil, err
	}
	getenv := hosts.config.Getenv
	proxies := httpproxy.Config{
		HTTPProxy:  cmp.Or(getenv("HTTP_PROXY"), getenv("http_proxy")),
		HTTPSProxy: cmp.Or(getenv("HTTPS_PROXY"), getenv("https_proxy")),
		NoProxy:    cmp.Or(getenv("NO_PROXY"), getenv("no_proxy")),
	}
	u := &upstream{hosts: hosts, open: open, routes: routes, proxyFor: proxies.ProxyFunc()}
	u.transports = sync.OnceValue(u.makeTransports)
	return u, nil
}

func parseRoutes(connectTo map[string]string) (map[network.Target]network.Target, error) {
	routes := map[network.Target]network.Target{}
	for fromText, toText := range connectTo {
		from, err := network.ParseTarget(fromText, 0)
		if err != nil {
			from.Host, err = network.NormalizeHost(fromText)
		}
		if err == nil {
			routes[from], err = network.ParseTarget(toText, 0)
		}
		if err != nil {
			return nil, fault.New(fault.Config, "connect_to can't send %q to %q: %w", fromText, toText, err).
				Hint(`write it like {api.example.com: "127.0.0.1:8443"}`)
		}
	}
	return routes, nil
}

func (u *upstream) makeTransports() *transports {
	roots, err := credentials.HostRoots(u.hosts.config.Getenv)
	if err != nil {
		u.hosts.config.Log.Printf("trusting only the system's roots: %v", err)
	}
	config := &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	config.ClientSessionCache = tls.NewLRUClientSessionCache(0)
	transport := func(dial func(context.Context, network.Target) (net.Conn, error)) *http.Transport {
		return &http.Transport{
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
				target, err := network.ParseTarget(address, 0)
				if err != nil {
					return nil, err
				}
				return dial(ctx, target)
			},
			TLSClientConfig: config.Clone(), TLSHandshakeTimeout: dialTimeout,
			ForceAttemptHTTP2: true, DisableCompression: true,
			MaxIdleConns: 256, MaxIdleConnsPerHost: 64, IdleConnTimeout: idleTimeout,
			MaxResponseHeaderBytes: 1 << 20, ExpectContinueTimeout: time.Second,
			// After a sleep or a change of network, a dead connection would swallow every request.
			HTTP2: &http.HTTP2Config{SendPingTimeout: time.Minute},
		}
	}
	made := &transports{tls: config, checked: transport(u.dial), chosen: transport(u.dialChosen)}
	made.proxied = transport(dialPlain)
	made.proxied.Proxy = func(r *http.Request) (*url.URL, error) {
		target, err := network.ParseTarget(r.URL.Host, 80)
		if err == nil {
			err = u.checkForProxy(r.Context(), target)
		}
		if err != nil {
			return nil, err
		}
		return u.proxyFor(r.URL)
	}
	u.made.Store(made)
	return made
}

func (u *upstream) transportFor(scheme string, target network.Target) http.RoundTripper {
	if _, routed := u.route(target); !routed && scheme == "http" {
		if proxy, err := u.proxyFor(&url.URL{Scheme: scheme, Host: target.String()}); proxy != nil || err != nil {
			return u.transports().proxied
		}
	}
	return u.transports().checked
}

func (u *upstream) route(target network.Target) (network.Target, bool) {
	if to, ok := u.routes[target]; ok {
		return to, true
	}
	to, ok := u.routes[network.Target{Host: target.Host}]
	return to, ok
}

func (u *upstream) closeIdle() {
	if made := u.made.Load(); made != nil {
		made.checked.CloseIdleConnections()
		made.chosen.CloseIdleConnections()
		made.proxied.CloseIdleConnections()
	}
}
