// Package gateway is a sandbox's one way out. It serves a policy over a stream
// to a relay, adds credentials, and records what it decided. It knows its caller
// by that stream alone, and trusts nothing that arrives on it.
// It is not an API.
package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"foundry/credentials"
	"foundry/internal/audit"
	"foundry/network"
	"foundry/network/githubapi"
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

// Settings is what a gateway allows. It holds no secret, and is stored.
type Settings struct {
	Mode  network.Mode   `json:"mode"`
	Allow []network.Rule `json:"allow,omitempty"`
	Deny  []network.Rule `json:"deny,omitempty"`
	// Registries are the hosts that "group:registries" stands for. They may have private addresses.
	Registries []network.Rule `json:"registries,omitempty"`
	// NPMRegistry is the URL of npm's registry, which also answers for Yarn's alias of it.
	NPMRegistry string `json:"npm_registry,omitempty"`
	// ConnectTo maps HOST or HOST:PORT to the HOST:PORT at which it is dialled, if it is allowed.
	ConnectTo map[string]string `json:"connect_to,omitempty"`
	// Grants' hosts are allowed too.
	Grants []credentials.Grant `json:"grants,omitempty"`
	// GitHub says what may be written through GitHub's API. By default nothing may.
	GitHub githubapi.Policy `json:"github,omitzero"`
	// MaxTokens is the budget of model tokens. Zero is no limit.
	MaxTokens int64 `json:"max_tokens,omitempty"`
	// SSHAgent relays the host's ssh agent to SSHAgentSocket.
	SSHAgent bool `json:"ssh_agent,omitempty"`
	// Links bring the sandbox's services to its localhost.
	Links []Link `json:"links,omitempty"`
	// ExposeCredentials lets the host ask for the real values, to hand them to commands.
	ExposeCredentials bool `json:"expose_credentials,omitempty"`
	// HostEnv has the host's proxy, CA files and ssh agent, for whoever starts the gateway's process.
	// It is nil in a record that is older than the field, and the starter's own count then.
	HostEnv []HostVariable `json:"host_env,omitzero"`
}

// HostVariable is a variable of the host's environment.
type HostVariable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Login says that the value, a proxy's URL, had a user or password. Those are never stored.
	Login bool `json:"login,omitempty"`
}

// Validate reports what New would refuse in s.
func (s Settings) Validate() error {
	_, policyErr := s.Policy(nil, nil)
	_, routeErr := parseRoutes(s.ConnectTo)
	return errors.Join(policyErr, routeErr)
}

// Policy returns what a gateway with these settings and these added rules enforces.
func (s Settings) Policy(allow, deny []network.Rule) (*network.Policy, error) {
	grants, err := bindGrants(s.Grants)
	if err != nil {
		return nil, err
	}
	allow = slices.Concat(s.Allow, allow)
	for _, grant := range grants {
		allow = append(allow, grant.rules...)
	}
	return network.NewPolicy(s.Mode, allow, slices.Concat(s.Deny, deny), s.Registries)
}

// PublicSuffixRules returns the allow rules and the credentials' hosts that network.ParseAllow would refuse as such.
func (s Settings) PublicSuffixRules() []network.Rule {
	rules := slices.Clone(s.Allow)
	for _, grant := range s.Grants {
		// Validate reports one that can't be bound.
		if bound, err := bindGrant(grant); err == nil {
			rules = append(rules, bound.rules...)
		}
	}
	return slices.DeleteFunc(rules, func(r network.Rule) bool { return !r.CoversPublicSuffix() })
}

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
	config  Config
	grants  []*grant
	npm     *npmRegistry
	policy  atomic.Pointer[network.Policy]
	secrets atomic.Pointer[keyring]
	session atomic.Pointer[session]

	tls         *tls.Config
	upstream    *upstream
	requests    chan struct{}
	inspections chan struct{}
	buffers     bufferPool
	open        openSet
	names       nameTable
	desk        desk
	recorder    recorder
	// changing orders the changes of rules and secrets.
	changing sync.Mutex
}

// New returns a gateway that serves nothing yet.
func New(config Config) (*Gateway, error) {
	config.fillIn()
	g := &Gateway{config: config, requests: make(chan struct{}, MaxRequests), inspections: make(chan struct{}, maxInspections)}
	var err error
	if g.grants, err = bindGrants(config.Settings.Grants); err != nil {
		return nil, err
	}
	if g.npm, err = parseNPMRegistry(config.Settings.NPMRegistry); err != nil {
		return nil, err
	}
	if g.upstream, err = newUpstream(g); err != nil {
		return nil, err
	}
	g.recorder.start(config)
	g.desk.refusals = slices.Clone(config.Refusals)
	slices.Reverse(g.desk.refusals)
	g.tls = &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}, GetCertificate: g.certificate}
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
	g.policy.Store(policy)
	g.open.review()
	g.desk.wake()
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
