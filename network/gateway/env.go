package gateway

import (
	"cmp"
	"io"
	"log"
	"net"
	"strings"

	"foundry/credentials"
	"foundry/internal/audit"
)

const (
	// DNSAddress is the name server to give a sandbox.
	DNSAddress = "127.0.0.2"
	// ProxyAddress serves HTTP and SOCKS5 in a sandbox.
	ProxyAddress = "127.0.0.2:3128"
	// RefusalsURL is where a sandbox reads its own recent refusals.
	RefusalsURL = "http://" + ownHost + "/refusals"

	ownHost = "foundry.internal"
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
