package gateway

import (
	"cmp"
	"errors"
	"io"
	"log"
	"net"
	"slices"
	"strings"

	"foundry/credentials"
	"foundry/internal/audit"
	"foundry/network"
	"foundry/network/githubapi"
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
	// FollowRedirects lets the gateway fetch a download that a registry or GitHub's API redirects to an unlisted host.
	FollowRedirects bool `json:"follow_redirects,omitempty"`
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

const (
	// DNSAddress is the name server to give a sandbox.
	DNSAddress = "127.0.0.2"
	// NoDNS in Addresses spares the start of a name server that no program would be told of.
	NoDNS = "none"
	// ProxyAddress serves HTTP and SOCKS5 in a sandbox.
	ProxyAddress = "127.0.0.2:3128"
	// RefusalsURL is where a sandbox reads its own recent refusals.
	RefusalsURL = "http://" + ownHost + "/refusals"
	// ProgramsURL is where a sandbox asks for a program that foundry adds to its image.
	ProgramsURL = "http://" + ownHost + programsPath

	// dockerDNS is in a container's resolv.conf. Docker's own name server gets those queries by a firewall rule,
	// which a runtime with a network stack of its own, such as gVisor, doesn't have.
	dockerDNS = "127.0.0.11:53"

	ownHost      = "foundry.internal"
	programsPath = "/programs/"
)

// Addresses says where the relay listens. Port 0 picks a free one.
type Addresses struct {
	Proxy, DNS, SSHAgent string
}

func (c *Config) fillIn() {
	c.Name = cmp.Or(c.Name, "SANDBOX")
	c.AllowCommand = cmp.Or(c.AllowCommand, "foundry allow "+c.Name)
	c.Addresses.Proxy = cmp.Or(c.Addresses.Proxy, ProxyAddress)
	c.Addresses.DNS = cmp.Or(c.Addresses.DNS, DNSAddress+":53")
	c.Addresses.SSHAgent = cmp.Or(c.Addresses.SSHAgent, SSHAgentSocket)
	if c.Resolver == nil {
		c.Resolver = net.DefaultResolver
	}
	if c.Audit == nil {
		c.Audit = func(audit.Event) {}
	}
	if c.Changed == nil {
		c.Changed = func() {}
	}
	if c.Log == nil {
		c.Log = log.New(io.Discard, "", 0)
	}
}

// Environment returns the variables that lead a sandbox's programs to the
// gateway, and its placeholders. bundle is the path, in the sandbox, of the CA's
// Bundle. direct names hosts in the sandbox's own network, such as itself and its services.
func Environment(bundle string, grants []credentials.Grant, direct ...string) map[string]string {
	env := map[string]string{"NODE_USE_ENV_PROXY": "1"}
	bypass := strings.Join(append([]string{"localhost", "127.0.0.1", "::1", "0.0.0.0"}, direct...), ",")
	// A socks5:// URL would break httpx and gRPC.
	proxy := "http://" + ProxyAddress
	for name, value := range map[string]string{"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": bypass} {
		env[name], env[strings.ToLower(name)] = value, value
	}
	for _, name := range []string{
		"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
		"PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
	} {
		env[name] = bundle
	}
	for _, grant := range grants {
		env[grant.Env] = grant.Placeholder
	}
	return env
}
