// Package gateway is a sandbox's one way out. It serves a policy over a stream
// to a relay, adds credentials, and records what it decided. It knows its caller
// by that stream alone, and trusts nothing that arrives on it. It stores nothing,
// and knows neither containers nor the foundry home.
package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"foundry/credentials"
	"foundry/internal/audit"
	"foundry/network"
)

// The limits past which a sandbox is refused at once.
const (
	// MaxConnections counts open connections and DNS queries.
	MaxConnections = 4096
	// MaxRequests counts HTTP requests under way, of which HTTP/2 has many a connection.
	MaxRequests = MaxConnections
	// MaxHeaderBytes limits a request's line and headers.
	MaxHeaderBytes = 128 << 10

	// greetingTimeout is how long a client may take to say where it wants to go.
	greetingTimeout = 30 * time.Second
	idleTimeout     = 90 * time.Second
)

// GitHook answers the sandbox's git traffic in every mode but none, whether or
// not its hosts are allowed. Only a deny rule stops it. Its requests have an
// absolute URL, and no credential is added to them.
type GitHook interface {
	// Hosts lists where it answers. They resolve in the sandbox, and their TLS is opened.
	Hosts() []network.Target
	// Claims reports whether it answers this decoded path on one of its Hosts.
	Claims(host network.Target, path string) bool
	http.Handler
}

// Resolver finds a name's addresses, as a net.Resolver does.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Config is all that a gateway needs. Fields below Getenv are optional.
type Config struct {
	Settings Settings
	Secrets  credentials.Secrets
	CA       *credentials.CA
	// Getenv gives the host's proxy variables, CA files and SSH_AUTH_SOCK.
	Getenv func(string) string

	// Name is the sandbox's, for the command that a refusal suggests.
	Name string
	// AllowCommand, followed by a rule, is that command. It defaults to `foundry allow` for Name.
	AllowCommand string
	// ProxyOnly keeps the relay off all other addresses, for one that runs on the host's own loopback.
	ProxyOnly bool
	Git       GitHook
	Sign      SignHook
	// Programs answers the requests below ProgramsURL, in every mode.
	Programs http.Handler
	// Unattended reports whether the requests from a port of the sandbox may not wait for a watcher. Zero is any port.
	Unattended func(ctx context.Context, from uint16) bool
	// Resolver defaults to the host's.
	Resolver Resolver
	// Addresses default to those that Environment and DNSAddress tell a sandbox.
	Addresses Addresses
	// Audit gets each event, at a bounded rate.
	Audit func(audit.Event)
	// Log gets the gateway's own troubles.
	Log *log.Logger
	// Usage and Refusals are those so far. Changed is called when they have grown, and must not block.
	Usage    Usage
	Refusals []Refusal
	Changed  func()
}

// Gateway serves one sandbox, through one relay at a time.
type Gateway struct {
	Held Held

	config   Config
	hosts    *hostRules
	recorder *recorder
	upstream *upstream
	secrets  atomic.Pointer[keyring]
	session  atomic.Pointer[session]

	tls         *tls.Config
	requests    chan struct{}
	inspections chan struct{}
	signing     chan struct{}
	buffers     bufferPool
	open        openSet
	names       nameTable
	// changing orders the changes of rules and secrets.
	changing sync.Mutex
}

// New returns a gateway that serves nothing yet.
func New(config Config) (g *Gateway, err error) {
	config.fillIn()
	g = &Gateway{
		Held:   Held{unattended: config.Unattended, byRule: map[string]*hold{}, changed: make(chan struct{})},
		config: config, hosts: &hostRules{config: &config}, recorder: newRecorder(config),
		requests: make(chan struct{}, MaxRequests), inspections: make(chan struct{}, maxInspections),
		signing: make(chan struct{}, 1),
	}
	if g.hosts.grants, err = bindGrants(config.Settings.Grants); err != nil {
		return nil, err
	}
	if g.hosts.npm, err = parseNPMRegistry(config.Settings.NPMRegistry); err != nil {
		return nil, err
	}
	if g.upstream, err = newUpstream(g.hosts, &g.open); err != nil {
		return nil, err
	}
	g.tls = &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}
	// The certificate goes by the target that was checked, whatever name the hello has.
	g.tls.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return config.CA.Leaf(clientOf(hello.Context()).target.Host)
	}
	return g, errors.Join(g.SetSecrets(config.Secrets), g.SetRules(nil, nil))
}

// SetRules replaces the rules that are added to those of the settings. It acts
// at once: it closes what is no longer allowed, and wakes what waits for approval.
func (g *Gateway) SetRules(allow, deny []network.Rule) error {
	g.changing.Lock()
	defer g.changing.Unlock()
	policy, err := g.config.Settings.Policy(allow, deny)
	if err != nil {
		return err
	}
	g.hosts.policy.Store(policy)
	g.open.review()
	g.Held.change(func() {})
	if s := g.session.Load(); s != nil {
		s.syncListeners()
	}
	return nil
}

// Close drops the idle connections to servers.
func (g *Gateway) Close() {
	g.upstream.closeIdle()
	g.recorder.flush()
}
