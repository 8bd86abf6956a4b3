package config

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"foundry/credentials"
	"foundry/network"
)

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
