package credentials

import (
	"regexp"
	"slices"
	"strings"

	"foundry/internal/fault"
)

// Config is one entry of the "credentials" list in a config file.
type Config struct {
	// Env holds the placeholder in the sandbox. It is also the default source on the host.
	Env  string `json:"env"           yaml:"env"`
	From Source `json:"from,omitzero" yaml:"from,omitempty"`
	// Hosts are allow rules for where the real value may go. They become allowed.
	Hosts []string `json:"hosts" yaml:"hosts"`
	// Header names a header to swap in, beside the usual auth headers.
	Header string `json:"header,omitempty" yaml:"header,omitempty"`
	// Query names a query parameter to swap in.
	Query string `json:"query,omitempty" yaml:"query,omitempty"`
	// RequestsPerMinute limits the credential's use. Zero is no limit.
	RequestsPerMinute int `json:"requests_per_minute,omitempty" yaml:"requests_per_minute,omitempty"`
}

// Source says where the host keeps a real value. At most one field is set.
type Source struct {
	Env     string   `json:"env,omitempty"     yaml:"env,omitempty"`
	File    string   `json:"file,omitempty"    yaml:"file,omitempty"`
	Command []string `json:"command,omitempty" yaml:"command,omitempty"`
}

// Validate checks everything but the syntax of Hosts, which is network.ParseSavedAllow's.
func (c Config) Validate() error {
	variable := regexp.MustCompile(`^[A-Za-z_]\w*$`)
	word := regexp.MustCompile(`^[\w.-]*$`)
	reserved := []string{"host", "content-length", "connection"}
	switch {
	case !variable.MatchString(c.Env):
		return fault.New(fault.Config, "a credential's env must be a variable's name, not %q", c.Env).
			Hint("write it like `env: PAYMENTS_KEY`")
	case len(c.Hosts) == 0:
		return c.invalid("has no hosts").Hint("say where it may be sent, like `hosts: [api.example.com]`")
	case c.From.count() > 1:
		return c.invalid("has more than one source").Hint("keep one of env, file and command under `from`")
	case c.From.Env != "" && !variable.MatchString(c.From.Env):
		return c.invalid("has a from.env that is not a variable's name").Hint("write it like `from: {env: MY_KEY}`")
	case c.From.Command != nil && (len(c.From.Command) == 0 || c.From.Command[0] == ""):
		return c.invalid("has an empty command").Hint("write it like `from: {command: [pass, payments]}`")
	case !word.MatchString(c.Header) || slices.Contains(reserved, strings.ToLower(c.Header)):
		return c.invalid("names a header that can't carry it").Hint("write it like `header: X-Service-Token`")
	case !word.MatchString(c.Query):
		return c.invalid("names a query parameter that can't carry it").Hint("write it like `query: api_key`")
	case c.RequestsPerMinute < 0:
		return c.invalid("has a negative requests_per_minute").Hint("leave it out for no limit")
	}
	return nil
}

func (c Config) invalid(problem string) *fault.Error {
	return fault.New(fault.Config, "the credential %s %s", c.Env, problem)
}

func (s Source) count() int {
	count := 0
	for _, set := range []bool{s.Env != "", s.File != "", s.Command != nil} {
		if set {
			count++
		}
	}
	return count
}
