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
	// Optional leaves the credential out if its value is missing, where that would be an error.
	Optional bool `json:"optional,omitempty" yaml:"optional,omitempty"`
}

// Source says where the host keeps a real value. At most one field is set.
type Source struct {
	Env     string   `json:"env,omitempty"     yaml:"env,omitempty"`
	File    string   `json:"file,omitempty"    yaml:"file,omitempty"`
	Command []string `json:"command,omitempty" yaml:"command,omitempty"`
	// Login is set by Plan alone.
	Login Login `json:"login,omitempty" yaml:"-"`
	// Secret names the Kubernetes Secret from which a remote gateway takes the value. The host never has that.
	Secret string `json:"secret,omitempty" yaml:"-"`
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

// Provider is a service whose credential foundry knows without being told.
type Provider string

// The providers.
const (
	Anthropic Provider = "anthropic"
	OpenAI    Provider = "openai"
	Gemini    Provider = "gemini"
	GitHub    Provider = "github"
)

type builtin struct {
	provider Provider
	env      string
	// prefix starts the placeholder, for programs that check a key's shape.
	prefix string
	// alias is a second variable that may hold the value on the host.
	alias string
	query string
}

var builtins = []builtin{
	{provider: Anthropic, env: "ANTHROPIC_API_KEY", prefix: "sk-ant-api03-"},
	{provider: Anthropic, env: "ANTHROPIC_AUTH_TOKEN"},
	{provider: Anthropic, env: "CLAUDE_CODE_OAUTH_TOKEN", prefix: "sk-ant-oat01-"},
	{provider: OpenAI, env: "OPENAI_API_KEY", prefix: "sk-"},
	{provider: Gemini, env: "GEMINI_API_KEY", query: "key"},
	{provider: GitHub, env: "GH_TOKEN", alias: "GITHUB_TOKEN"},
}

var providers = map[Provider]struct {
	hosts []string
	// baseVariable may hold a URL that takes over apiPaths, in which it stands for basePath.
	baseVariable, basePath string
	apiPaths               []string
}{
	Anthropic: {
		hosts: []string{"api.anthropic.com"}, baseVariable: "ANTHROPIC_BASE_URL",
		apiPaths: []string{"/v1/messages", "/v1/models", "/v1/files", "/v1/complete", "/v1/chat"},
	},
	OpenAI: {[]string{"api.openai.com"}, "OPENAI_BASE_URL", "/v1", []string{"/v1"}},
	Gemini: {[]string{"generativelanguage.googleapis.com"}, "GOOGLE_GEMINI_BASE_URL", "", []string{"/*"}},
	GitHub: {hosts: []string{"api.github.com", "uploads.github.com"}},
}

func secretVariables() []string {
	variables := []string{"GITHUB_TOKEN", "GOOGLE_API_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}
	for _, known := range builtins {
		variables = append(variables, known.env)
	}
	return variables
}

// IsBuiltIn reports whether foundry knows the credential in a variable without being told.
func IsBuiltIn(variable string) bool {
	return slices.ContainsFunc(builtins, func(b builtin) bool { return b.env == variable || b.alias == variable })
}

// find returns the host's variable that holds the value, or "".
func (b builtin) find(getenv func(string) string) string {
	for _, variable := range []string{b.env, b.alias} {
		if variable != "" && strings.TrimSpace(getenv(variable)) != "" {
			return variable
		}
	}
	return ""
}

func (p Provider) hosts() []string { return slices.Clone(providers[p].hosts) }

// BasePath is the part of the provider's own paths that a base URL replaces.
func (p Provider) BasePath() string { return providers[p].basePath }

// APIPaths are the paths of the provider's host that a base URL takes over, with all below them.
// The others serve its own agent's account and settings, which are no business of another server.
func (p Provider) APIPaths() []string { return providers[p].apiPaths }

// FromGH is GitHub's credential, taken from the login of the host's gh command.
func FromGH() Config {
	command := []string{"gh", "auth", "token", "--hostname", "github.com"}
	return Config{Env: "GH_TOKEN", From: Source{Command: command}, Hosts: GitHub.hosts()}
}
