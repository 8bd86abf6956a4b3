package network

import (
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"foundry/internal/fault"
)

// CodeInvalidRule is the code of a host rule that can't be read.
const CodeInvalidRule fault.Code = "invalid_rule"

const groupPrefix = "group:"

// Rule is one entry of an allow or deny list:
//
//	[METHOD[,METHOD] ]HOST[:PORT][/PATH]
//	group:NAME
//
// HOST is a name, *.name (any depth, not the apex), an address or a CIDR range.
// With no PORT an allow rule covers 80 and 443, and a deny rule every port;
// ":*" is every port. PATH covers itself and all below it, and "*" stands for
// one whole segment. Rules are comparable, and are stored as their text.
type Rule struct {
	text    string
	group   string
	methods string // sorted and joined by commas
	name    string // "*" for every host, ".example.com" for a wildcard
	addrs   netip.Prefix
	port    uint16
	anyPort bool
	path    string
}

// ParseAllow reads an allow rule. It refuses one that covers the whole
// internet or a whole public suffix.
func ParseAllow(text string) (Rule, error) {
	rule, err := ParseSavedAllow(text)
	if err == nil && rule.CoversPublicSuffix() {
		return Rule{}, fault.New(CodeInvalidRule, "the rule %q allows too much: anyone can have a name there", text).
			Hint("name the host; if you do mean everyone's, put the rule in network.allow of your config")
	}
	return rule, err
}

// ParseSavedAllow reads an allow rule from a config file or a sandbox's record. There it may
// cover a company's public suffix, such as *.github.io, though not a registrar's, such as *.com.
func ParseSavedAllow(text string) (Rule, error) {
	rule, err := ParseDeny(text)
	if err != nil {
		return Rule{}, err
	}
	if rule.tooWide() {
		return Rule{}, fault.New(CodeInvalidRule, "the rule %q allows too much", text).
			Hint("name a host, or a domain such as *.example.com")
	}
	return rule, nil
}

// ParseDeny reads a deny rule, which may also be "*" or "*.com".
func ParseDeny(text string) (Rule, error) {
	rule, err := parseRule(strings.TrimSpace(text))
	if err != nil {
		return Rule{}, fault.New(CodeInvalidRule, "%q is not a host rule: %w", text, err).
			Hint(`write it like api.example.com, *.example.com, localhost:3000, 192.0.2.0/24, ` +
				`"GET example.com/docs" or group:github`)
	}
	return rule, nil
}

// String returns the rule's normal spelling, which parses to the same rule.
func (r Rule) String() string { return r.text }

// Equal reports whether both are the same rule.
func (r Rule) Equal(other Rule) bool { return r == other }

// MarshalText returns the rule's normal spelling.
func (r Rule) MarshalText() ([]byte, error) { return []byte(r.text), nil }

// UnmarshalText reads a stored rule, as ParseDeny does.
func (r *Rule) UnmarshalText(text []byte) (err error) {
	*r, err = ParseDeny(string(text))
	return err
}

// CoversPublicSuffix reports whether r is a wildcard for a domain under which anyone can have a name.
func (r Rule) CoversPublicSuffix() bool {
	domain, wild := strings.CutPrefix(r.name, ".")
	suffix, _ := publicsuffix.PublicSuffix("any." + domain)
	return wild && (suffix == domain || suffix == "any."+domain)
}

func (r Rule) tooWide() bool {
	if domain, ok := strings.CutPrefix(r.name, "."); ok {
		suffix, icann := publicsuffix.PublicSuffix(domain)
		return !strings.Contains(domain, ".") || icann && suffix == domain
	}
	return r.name == "*" || r.addrs.IsValid() && r.addrs.Bits() < 7
}

// GroupRegistries is the group of the package registries. Its hosts are not
// built in: they are whatever the package tools are configured with.
const GroupRegistries = "registries"

// YarnHost is Yarn's own name for npm's registry. Lock files spell it out, so no setting leads Yarn away from it.
const YarnHost = "registry.yarnpkg.com"

// groups has the rules that each name after "group:" stands for.
var groups = map[string][]string{
	GroupRegistries: nil,

	"agents":   {"group:claude", "group:codex", "group:gemini", "group:opencode"},
	"claude":   {"api.anthropic.com", "claude.ai", "claude.com", "platform.claude.com"},
	"codex":    {"api.openai.com", "auth.openai.com", "chatgpt.com"},
	"gemini":   {"generativelanguage.googleapis.com"},
	"opencode": {"models.dev", "opencode.ai", "models.opencode.ai"},
	"github": {
		"github.com", "api.github.com", "uploads.github.com", "codeload.github.com",
		"raw.githubusercontent.com", "objects.githubusercontent.com", "release-assets.githubusercontent.com",
	},
}

// Covers reports whether r, as an allow rule, covers some request to target.
func (r Rule) Covers(target Target) bool {
	if r.port == 0 && !r.anyPort && target.Port != 80 && target.Port != 443 {
		return false
	}
	// Whoever allows a range doesn't think of the service in it that hands out the host's cloud credentials.
	if r.addrs.IsValid() && !r.addrs.IsSingleIP() {
		if addr, err := netip.ParseAddr(target.Host); err == nil && isMetadata(addr) {
			return false
		}
	}
	return r.matchesHost(target)
}

// Permits reports whether r, as an allow rule, covers this request. The path is still escaped.
func (r Rule) Permits(target Target, method, escapedPath string) bool {
	return r.Covers(target) && r.hasMethod(method) && (r.path == "" || Within(r.path, escapedPath))
}

// forbids reports whether r, as a deny rule, covers any reading of this request.
func (r Rule) forbids(target Target, method, escapedPath string) bool {
	return r.matchesHost(target) && r.hasMethod(strings.ToUpper(method)) &&
		(r.path == "" || maybeWithin(r.path, escapedPath))
}

func (r Rule) limitsRequests() bool { return r.methods != "" || r.path != "" }

func (r Rule) hasMethod(method string) bool {
	return r.methods == "" || slices.Contains(strings.Split(r.methods, ","), method)
}

// blocks reports whether r, as a deny rule, covers every request to target.
func (r Rule) blocks(target Target) bool { return !r.limitsRequests() && r.matchesHost(target) }

// matchesHost compares the host, and the port if the rule has one.
func (r Rule) matchesHost(target Target) bool {
	if r.port != 0 && r.port != target.Port {
		return false
	}
	host := target.Host
	switch {
	case r.addrs.IsValid():
		if host == localhost {
			host = "127.0.0.1"
		}
		addr, err := netip.ParseAddr(host)
		return err == nil && r.addrs.Contains(addr)
	case r.name == localhost:
		return host == localhost || host == "127.0.0.1" || host == "::1"
	case strings.HasPrefix(r.name, "."):
		return strings.HasSuffix(host, r.name)
	}
	return r.name == "*" || r.name == host
}
