package gateway

import (
	"context"
	"slices"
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
