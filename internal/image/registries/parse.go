// Package registries finds the package registries that the host and an image
// are set to use, so that no registry's host need be built in and company
// mirrors work. It sends no traffic, and keeps no registry's login.
package registries

import (
	"cmp"
	_ "embed"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"foundry/credentials"
	"foundry/network"
)

// script is for `sh -c`. It needs no network and no writable folder. Its output may hold passwords: never log it.
//
//go:embed probe.sh
var script string

// maxRegistries bounds what an image can claim.
const maxRegistries = 100

var scopeSetting = regexp.MustCompile(`^(@[\w.-]+):registry\b`)

// Kind is a tool, or one of its settings, as the script names it.
type Kind string

// Registry is one setting of one tool. It holds no credential.
type Registry struct {
	Kind Kind `json:"kind"`
	// Rule is the allow rule for it: a host, with the port if that is unusual.
	Rule string `json:"rule"`
	// URL is empty if its path seems to hold a token.
	URL string `json:"url,omitempty"`
	// Scope is set for the registry of an npm scope, such as "@shop".
	Scope string `json:"scope,omitempty"`
}

// tools are those that the script asks.
var tools = []string{"npm", "yarn", "pnpm", "go", "uv", "cargo", "gem", "pip", "apt", "conda"}

// Parse reads the script's output. It skips all but http and https URLs, and those on loopback or link-local
// addresses. One kind's stay in order. silent names the tools that gave no whole answer, or else "sh"
// if the script ended early.
func Parse(output []byte) (found []Registry, silent []string) {
	urls := regexp.MustCompile(`https?://[^\s"'\\,|]+`)
	waiting, ended := map[string]bool{}, false
	for line := range strings.Lines(string(output)) {
		rest, ok := strings.CutPrefix(strings.TrimSpace(line), "registry ")
		if ended = rest == "end"; ended {
			break
		}
		// A URL that was cut short would name another host.
		if !ok || !strings.HasSuffix(line, "\n") {
			continue
		}
		kind, text, _ := strings.Cut(rest, " ")
		if kind == "asking" || kind == "answered" {
			waiting[text] = kind == "asking"
			continue
		}
		// A password may hold the characters that otherwise end a URL.
		for _, address := range urls.FindAllString(credentials.ReplaceLogins(text, ""), maxRegistries) {
			registry, ok := parseURL(Kind(kind), address)
			if scope := scopeSetting.FindStringSubmatch(text); scope != nil {
				registry.Scope = scope[1]
			}
			if ok && len(found) < maxRegistries && !slices.Contains(found, registry) {
				found = append(found, registry)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Registry) int { return cmp.Compare(a.Kind, b.Kind) })
	silent = slices.DeleteFunc(slices.Clone(tools), func(tool string) bool { return !waiting[tool] })
	if len(silent) == 0 && !ended {
		return found, []string{"sh"}
	}
	return found, silent
}

func parseURL(kind Kind, text string) (Registry, bool) {
	address, err := url.Parse(text)
	// After a password with a bare slash, the "host" would be the user's name.
	if err != nil || strings.Contains(strings.ReplaceAll(text, "/@", ""), "@") {
		return Registry{}, false
	}
	host, err := network.NormalizeHost(address.Hostname())
	if err != nil || isLocal(host) {
		return Registry{}, false
	}
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	if port := address.Port(); port != "" && port != "80" && port != "443" {
		host += ":" + port
	}
	rule, err := network.ParseAllow(host)
	if err != nil {
		return Registry{}, false
	}
	registry := Registry{Kind: kind, Rule: rule.String()}
	if !credentials.InURLPath(address.Path) {
		registry.URL = address.Scheme + "://" + address.Host + address.EscapedPath()
	}
	return registry, true
}

func isLocal(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return !addr.IsGlobalUnicast()
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}
