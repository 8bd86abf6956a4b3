package config

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"foundry/credentials"
	"foundry/internal/parse"
	"foundry/network"
	"foundry/state"
)

// GitHub says what a sandbox may do through GitHub's API.
type GitHub struct {
	Token   TokenSource `yaml:"token" scope:"user" enum:"gh,env,none" default:"env"`
	AllowPR bool        `yaml:"allow_pr" scope:"widens" default:"false"`
}

// TokenSource says where GitHub's token comes from.
type TokenSource string

// The sources other than the host's variables.
const (
	tokenFromGH TokenSource = "gh"
	noToken     TokenSource = "none"
)

// Budget limits the use of credentials. Zero is no limit.
type Budget struct {
	MaxTokens         int64 `yaml:"max_tokens" scope:"limit" default:"0" min:"1"`
	RequestsPerMinute int64 `yaml:"requests_per_minute" scope:"limit" default:"0" min:"1"`
}

// Agents says what the agents in a sandbox start with.
type Agents struct {
	BringSettings bool          `yaml:"bring_settings" scope:"widens" default:"true"`
	Versions      AgentVersions `yaml:"versions"`
}

// Grants plans the credentials that these settings, the host's variables and the home's logins give.
func (c Config) Grants(home state.Home, getenv func(string) string) ([]credentials.Grant, error) {
	configured := c.Credentials
	if c.GitHub.Token == tokenFromGH {
		configured = append(Credentials{credentials.FromGH()}, configured...)
	}
	grants, err := credentials.Plan(configured, home, getenv)
	if c.GitHub.Token == noToken {
		grants = slices.DeleteFunc(grants, func(g credentials.Grant) bool { return g.Provider == credentials.GitHub })
	}
	for i := range grants {
		own := &grants[i].RequestsPerMinute
		if limit := int(c.Budget.RequestsPerMinute); limit > 0 && (*own == 0 || limit < *own) {
			*own = limit
		}
	}
	return grants, err
}

// Git holds the settings of git transfers and signatures.
type Git struct {
	Timeout Duration `yaml:"timeout" scope:"limit" finite:"true" default:"60s" min:"1s"`
	Sign    bool     `yaml:"sign" scope:"user" default:"false"`

	Read                RepositoryPatterns `yaml:"read" scope:"widens"`
	ProtectedBranches   NamePatterns       `yaml:"protected_branches" scope:"free"`
	UnprotectedBranches NamePatterns       `yaml:"unprotected_branches" scope:"widens"`
	ProtectedPaths      NamePatterns       `yaml:"protected_paths" scope:"free"`
	UnprotectedPaths    NamePatterns       `yaml:"unprotected_paths" scope:"widens"`
	MaxPushSize         Size               `yaml:"max_push_size" scope:"limit" default:"100m" min:"1k"`
}

// NamePatterns are globs over names that have slashes, such as paths and branches.
type NamePatterns []string

// Validate refuses a glob that could never match.
func (n NamePatterns) Validate() error {
	for _, pattern := range n {
		if err := parse.CheckGlob(pattern); err != nil {
			return err
		}
		if strings.Trim(pattern, "./ ") == "" || !doublestar.ValidatePattern(pattern) || pattern[0] == '!' {
			return fmt.Errorf("%q is not a pattern, such as deploy, hotfix/* or **/*.tf", pattern)
		}
	}
	return nil
}

// RepositoryPatterns are a host, written out, and a glob over its repositories' paths.
type RepositoryPatterns []string

// Validate checks both parts.
func (r RepositoryPatterns) Validate() error {
	for _, pattern := range r {
		host, path, _ := strings.Cut(pattern, "/")
		_, err := network.ParseTarget(host, 443)
		if err != nil || strings.HasPrefix(path, "/") || (NamePatterns{path}).Validate() != nil {
			return fmt.Errorf("%q is not HOST/PATH, such as github.com/acme/* or github.com/acme/lib", pattern)
		}
	}
	return nil
}

// Network says what a sandbox may reach.
type Network struct {
	Mode      network.Mode   `yaml:"mode" scope:"order" enum:"limited,host-only,none" default:"limited"`
	Allow     AllowRules     `yaml:"allow" scope:"widens"`
	Deny      []network.Rule `yaml:"deny" scope:"free"`
	ConnectTo ConnectTo      `yaml:"connect_to" scope:"user"`
	Pool      Pool           `yaml:"pool" scope:"user" default:"10.213.0.0/16"`
}

// AllowRules are rules that network.ParseSavedAllow accepts.
type AllowRules []network.Rule

// Validate refuses rules that allow too much.
func (a AllowRules) Validate() error {
	for _, rule := range a {
		if _, err := network.ParseSavedAllow(rule.String()); err != nil {
			return err
		}
	}
	return nil
}

// ConnectTo maps HOST or HOST:PORT to the HOST:PORT that is dialled for it.
type ConnectTo map[string]string

// Validate checks both sides of each entry.
func (c ConnectTo) Validate() error {
	for from, to := range c {
		if _, err := network.ParseTarget(from, 443); err != nil {
			return fmt.Errorf("%q is not a host, such as api.example.com", from)
		}
		if _, err := network.ParseTarget(to, 0); err != nil {
			return fmt.Errorf("%q is not HOST:PORT, such as 127.0.0.1:8443", to)
		}
	}
	return nil
}

// Pool is an IPv4 range that holds at least one sandbox's subnet.
type Pool struct{ netip.Prefix }

// UnmarshalText reads a range in CIDR notation.
func (p *Pool) UnmarshalText(text []byte) error {
	prefix, err := netip.ParsePrefix(string(text))
	if err != nil || !prefix.Addr().Is4() || prefix.Bits() > 27 {
		return fmt.Errorf("%q is not an IPv4 range of at least a /27, such as 10.213.0.0/16", text)
	}
	p.Prefix = prefix.Masked()
	return nil
}

// Credentials have absolute paths in their sources, and one entry for each Env.
type Credentials []credentials.Config

// Validate checks the hosts. The rest is credentials.Config's own check.
func (c Credentials) Validate() error {
	for _, credential := range c {
		for _, host := range credential.Hosts {
			if _, err := network.ParseSavedAllow(host); err != nil {
				return err
			}
		}
	}
	return nil
}

// Files lists the files that credentials are read from.
func (c Credentials) Files() []string {
	var files []string
	for _, credential := range c {
		if credential.From.File != "" {
			files = append(files, credential.From.File)
		}
	}
	return files
}

func (c Credentials) identity() string { return c[0].Env }

func (c Credentials) makeAbsolute(h *hostPaths) {
	from := &c[0].From
	if from.File != "" {
		from.File = h.absolute(from.File)
	}
	for i, word := range from.Command {
		first, _, hasSlash := strings.Cut(word, "/")
		if hasSlash && (i == 0 || slices.Contains([]string{"", ".", "..", "~"}, first)) {
			from.Command[i] = h.absolute(word)
		} else {
			h.dependOn(word)
		}
	}
}

func (c Credentials) redacted() string {
	credential := c[0]
	if command := credential.From.Command; len(command) > 1 {
		credential.From.Command = []string{command[0], hidden}
	}
	return show(reflect.ValueOf(credential))
}
