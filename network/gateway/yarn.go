package gateway

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"foundry/network"
)

// yarnAlias is Yarn's own name for npm's registry. Lock files spell it out, so no setting leads Yarn away from it.
var yarnAlias = network.Target{Host: "registry.yarnpkg.com", Port: 443}

// npmRegistry is what answers for yarnAlias.
type npmRegistry struct {
	url    *url.URL
	target network.Target
}

// parseNPMRegistry returns nil if there is none.
func parseNPMRegistry(text string) (*npmRegistry, error) {
	if text == "" {
		return nil, nil
	}
	address, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil {
		return nil, fmt.Errorf("npm's registry: %w", err)
	}
	target, err := network.ParseTarget(address.Host, map[string]uint16{"http": 80, "https": 443}[address.Scheme])
	if err != nil {
		return nil, fmt.Errorf("npm's registry: %w", err)
	}
	return &npmRegistry{address, target}, nil
}

// standsIn reports whether npm's registry answers for target. It does so only while it is allowed itself.
func (h *hostRules) standsIn(target network.Target) bool {
	if target != yarnAlias || h.npm == nil || h.npm.target == target {
		return false
	}
	policy := h.policy.Load()
	return policy.Connect(target).Verdict != network.Denied && policy.Connect(h.npm.target).Allowed()
}

// unalias points r at npm's registry if that answers for target, and returns where r now goes.
// A login is meant for the alias's own server, so a request with one keeps its target.
func (h *hostRules) unalias(r *http.Request, target network.Target) network.Target {
	if !h.standsIn(target) || r.Header.Get("Authorization") != "" ||
		h.decide(r.Context(), target, methodsOf(r), r.URL.EscapedPath()).Verdict == network.Denied {
		return target
	}
	rebase(r, "", h.npm.url)
	return h.npm.target
}
