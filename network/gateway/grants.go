package gateway

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/time/rate"

	"foundry/credentials"
	"foundry/internal/fault"
	"foundry/network"
)

// grant is a credential with its hosts parsed.
type grant struct {
	credentials.Grant
	rules []network.Rule
	base  *url.URL
	rate  *rate.Limiter
	// metered is set once a reply to it has reported tokens.
	metered atomic.Bool
}

func bindGrants(stored []credentials.Grant) ([]*grant, error) {
	var grants []*grant
	for _, one := range stored {
		bound, err := bindGrant(one)
		if err != nil {
			return nil, fmt.Errorf("the credential %s: %w", one.Env, err)
		}
		grants = append(grants, bound)
	}
	return grants, nil
}

func bindGrant(stored credentials.Grant) (bound *grant, err error) {
	if stored.Placeholder == "" {
		return nil, fault.New(fault.Config, "it has no placeholder")
	}
	bound = &grant{Grant: stored, rate: rate.NewLimiter(rate.Inf, 0)}
	if limit := stored.RequestsPerMinute; limit > 0 {
		bound.rate = rate.NewLimiter(rate.Limit(limit)/60, limit)
	}
	for _, host := range stored.Hosts {
		rule, err := network.ParseSavedAllow(host)
		if err != nil {
			return nil, err
		}
		if strings.HasPrefix(rule.String(), "group:") {
			return nil, fault.New(fault.Config, "it can't be sent to a whole group").Hint("name its hosts one by one")
		}
		bound.rules = append(bound.rules, rule)
	}
	if stored.BaseURL != "" {
		bound.base, err = url.Parse(stored.BaseURL)
	}
	return bound, err
}

func (g *grant) covers(target network.Target) bool {
	return slices.ContainsFunc(g.rules, func(r network.Rule) bool { return r.Covers(target) })
}

// permits reports whether the grant's rules cover a request as each of its methods.
func (g *grant) permits(target network.Target, methods []string, escapedPath string) bool {
	for _, method := range methods {
		if !slices.ContainsFunc(g.rules, func(r network.Rule) bool { return r.Permits(target, method, escapedPath) }) {
			return false
		}
	}
	return true
}

// redirects reports whether r, a request to one of the grant's hosts, goes to its base URL.
func (g *grant) redirects(r *http.Request) bool {
	inAPI := func(path string) bool { return network.Within(path, r.URL.EscapedPath()) }
	return g.base != nil && r.URL.Scheme == "https" && slices.ContainsFunc(g.Provider.APIPaths(), inAPI)
}

// keyring never changes once it is stored.
type keyring struct {
	current credentials.Secrets
	// echoes covers replaced values too, as a host may repeat what an earlier request sent it.
	echoes credentials.Scrubber
}

// SetSecrets replaces the real values, for all requests from now on.
func (g *Gateway) SetSecrets(secrets credentials.Secrets) error {
	for _, one := range g.hosts.grants {
		if secrets[one.Env].Reveal() == "" && !one.Optional {
			return fault.New(fault.Credential, "the credential %s is missing", one.Env)
		}
	}
	g.changing.Lock()
	defer g.changing.Unlock()
	next := &keyring{current: maps.Clone(secrets)}
	if last := g.secrets.Load(); last != nil {
		next.echoes = last.echoes.Clone()
	}
	for _, one := range g.hosts.grants {
		next.echoes.Add(secrets[one.Env], one.Placeholder)
	}
	g.secrets.Store(next)
	return nil
}

// Exposed returns the real values if the settings expose them, and otherwise none.
func (g *Gateway) Exposed() credentials.Secrets {
	if !g.config.Settings.ExposeCredentials {
		return nil
	}
	return maps.Clone(g.secrets.Load().current)
}

// authorize swaps the placeholders in r that belong to its host, unless a budget forbids it.
func (x *exchange) authorize(r *http.Request) *refusal {
	if !x.gateway.hosts.hasGrant(x.target) {
		return nil
	}
	keys := x.gateway.secrets.Load()
	x.guarded, x.echoes = true, keys.echoes.Clone()
	// TRACE asks for an echo.
	eligible := r.URL.Scheme == "https" && r.Method != http.MethodTrace && !isGit(r)
	methods := methodsOf(r)
	for _, one := range x.gateway.hosts.grants {
		permitted := one.permits(x.target, methods, r.URL.EscapedPath())
		if !eligible || !permitted || !one.Swap(r, keys.current[one.Env], &x.echoes) {
			continue
		}
		if keys.current[one.Env].Reveal() == "" {
			return forbidden("credential_missing", "the optional credential %s had no value when it was last read; "+
				"provide it on the host, and run `foundry refresh-credentials`", one.Env)
		}
		if one.base != nil && !one.redirects(r) {
			refused := forbidden("base_url", "%s is only for model requests to %s", one.Env, one.base.Host)
			// Claude Code takes this status for an account with no settings, and warns at any other.
			refused.status = http.StatusNotFound
			return refused
		}
		if !one.rate.Allow() {
			return overLimit("rate_limit", "the credential %s is limited to %d requests a minute",
				one.Env, one.RequestsPerMinute)
		}
		x.used, x.event.Credentials = append(x.used, one), append(x.event.Credentials, one.Env)
	}
	return x.checkBudget(r)
}

// route points r at its provider's base URL, if that is where it goes, and returns what carries it.
func (x *exchange) route(r *http.Request) http.RoundTripper {
	for _, one := range x.gateway.hosts.grants {
		if one.covers(x.target) && one.redirects(r) {
			rebase(r, one.Provider.BasePath(), one.base)
			return x.gateway.upstream.transports().chosen
		}
	}
	return x.gateway.upstream.transportFor(r.URL.Scheme, x.target)
}

// rebase puts base in place of r's server, and of the prefix of its path.
func rebase(r *http.Request, prefix string, base *url.URL) {
	r.URL.RawPath = base.EscapedPath() + strings.TrimPrefix(r.URL.EscapedPath(), prefix)
	r.URL.Path = base.Path + strings.TrimPrefix(r.URL.Path, prefix)
	r.URL.Scheme, r.URL.Host, r.Host = base.Scheme, base.Host, base.Host
}
