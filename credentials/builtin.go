package credentials

import (
	"slices"
	"strings"
)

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

func (b builtin) find(getenv func(string) string) (variable string, found bool) {
	for _, variable := range []string{b.env, b.alias} {
		if variable != "" && strings.TrimSpace(getenv(variable)) != "" {
			return variable, true
		}
	}
	return "", false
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
