package gateway

import (
	"errors"
	"slices"

	"foundry/credentials"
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
