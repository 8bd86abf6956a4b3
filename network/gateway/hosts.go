package gateway

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"foundry/network"
	"foundry/network/githubapi"
)

// hostRules decides where a sandbox may go: by the policy, and for the hosts that the gateway answers itself.
type hostRules struct {
	config *Config
	policy atomic.Pointer[network.Policy]
	grants []*grant
	npm    *npmRegistry
}

type onceKey struct{}

// withOnce gives one request or connection the allow rule of Held.AllowOnce. rule may be nil.
func withOnce(ctx context.Context, rule *network.Rule) context.Context {
	return context.WithValue(ctx, onceKey{}, rule)
}

func onceOf(ctx context.Context) *network.Rule {
	rule, _ := ctx.Value(onceKey{}).(*network.Rule)
	return rule
}

// policyFor returns the policy that is now in force for the request or connection of ctx.
func (h *hostRules) policyFor(ctx context.Context) *network.Policy {
	if rule := onceOf(ctx); rule != nil {
		return h.policy.Load().Allowing(*rule)
	}
	return h.policy.Load()
}

// connect is the policy's decision, widened by the hosts that the gateway answers itself.
func (h *hostRules) connect(ctx context.Context, target network.Target) network.Decision {
	decision := h.policyFor(ctx).Connect(target)
	isGit := decision.Verdict != network.Denied && slices.Contains(h.gitHosts(), target)
	if target.Host == ownHost || isGit || h.standsIn(target) {
		return network.Decision{Verdict: network.Allowed, Inspect: true}
	}
	return decision
}

// opens reports whether the gateway must read the requests to target.
func (h *hostRules) opens(target network.Target, decision network.Decision) bool {
	// In a tunnel to github.com, a sandbox with a token of its own could push unseen.
	github := githubapi.Covers(target.Host) || target == network.Target{Host: "github.com", Port: 443}
	return decision.Inspect || target.Port == 80 || h.hasGrant(target) || github
}

// decide allows a request only if it is allowed as each of its methods. A deny of any one is the verdict.
// The path is still escaped.
func (h *hostRules) decide(ctx context.Context, target network.Target, methods []string, path string) network.Decision {
	policy := h.policyFor(ctx)
	decision := policy.Request(target, methods[0], path)
	for _, method := range methods[1:] {
		other := policy.Request(target, method, path)
		if other.Verdict == network.Denied || decision.Allowed() && !other.Allowed() {
			decision = other
		}
	}
	return decision
}

// gitHosts lists where the git hook answers.
func (h *hostRules) gitHosts() []network.Target {
	if h.config.Git == nil || h.config.Settings.Mode == network.None {
		return nil
	}
	return h.config.Git.Hosts()
}

// ports lists the ports at which host may be reached.
func (h *hostRules) ports(ctx context.Context, host string) []uint16 {
	ports := h.policy.Load().Ports(host)
	for _, target := range append([]network.Target{{Host: ownHost, Port: 80}}, h.gitHosts()...) {
		if target.Host == host && h.connect(ctx, target).Allowed() {
			ports = append(ports, target.Port)
		}
	}
	return ports
}

func (h *hostRules) hasGrant(target network.Target) bool {
	return slices.ContainsFunc(h.grants, func(one *grant) bool { return one.covers(target) })
}

// openSet holds what is under way, so that a change of rules can end it.
type openSet struct{ entries sync.Map }

type openEntry struct {
	allowed func() bool
	end     func()
}

// add calls end if ever allowed turns false before forget is called.
func (s *openSet) add(allowed func() bool, end func()) (forget func()) {
	entry := &openEntry{allowed, end}
	s.entries.Store(entry, nil)
	// The rules may have changed since the caller asked.
	entry.review()
	return func() { s.entries.Delete(entry) }
}

func (s *openSet) review() {
	for entry := range s.entries.Range {
		entry.(*openEntry).review()
	}
}

func (e *openEntry) review() {
	if !e.allowed() {
		e.end()
	}
}

var yarnAlias = network.Target{Host: network.YarnHost, Port: 443}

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
