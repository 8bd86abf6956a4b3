package gateway

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"foundry/internal/audit"
	"foundry/network"
)

// serveRequest decides on one request, whose URL is absolute, and sends it on.
func (g *Gateway) serveRequest(w http.ResponseWriter, r *http.Request, target network.Target) {
	path := r.URL.EscapedPath()
	event := audit.Event{Kind: audit.Request, Host: target.Host, Port: target.Port, Method: r.Method, Path: path}
	select {
	case g.requests <- struct{}{}:
		defer func() { <-g.requests }()
	default:
		g.refuse(event, overLimit("too_many_requests", "more than %d requests are under way", MaxRequests)).write(w)
		return
	}
	if target.Host == ownHost {
		g.serveOwn(w, r)
		return
	}
	claimed := slices.Contains(g.gitHosts(), target) && g.config.Git.Claims(target, r.URL.Path)
	methods := methodsOf(r)
	decide := func() network.Decision {
		decision := g.decide(target, methods, path)
		if claimed && decision.Verdict != network.Denied {
			return network.Decision{Verdict: network.Allowed, Rule: "git remote"}
		}
		return decision
	}
	decision := g.await(r.Context(), target, decide)
	if !decision.Allowed() {
		g.refuse(event, g.byPolicy(target, decision)).write(w)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer g.open.add(func() bool { return decide().Allowed() }, cancel)()
	r, event.Rule = r.WithContext(ctx), decision.Rule

	switch {
	case claimed:
		g.serveGit(w, r, event)
	case isPush(r.URL):
		event.Kind = audit.Push
		g.refuse(event, forbidden("git_push", "a sandbox may push only to its own origin, not to %s", target.Host)).write(w)
	default:
		g.forward(w, r, target, event)
	}
}

// decide allows a request only if it is allowed as each of its methods. A deny of any one is the verdict.
func (g *Gateway) decide(target network.Target, methods []string, escapedPath string) network.Decision {
	policy := g.policy.Load()
	decision := policy.Request(target, methods[0], escapedPath)
	for _, method := range methods[1:] {
		other := policy.Request(target, method, escapedPath)
		if other.Verdict == network.Denied || decision.Allowed() && !other.Allowed() {
			decision = other
		}
	}
	return decision
}

func isPush(u *url.URL) bool {
	const service = "git-receive-pack"
	path := network.LoosePath(u.EscapedPath())
	return strings.HasSuffix(path, "/"+service) ||
		strings.HasSuffix(path, "/info/refs") && strings.Contains(network.LoosePath(strings.ReplaceAll(u.RawQuery, ";", "&")), service)
}

func isGit(r *http.Request) bool {
	path := network.LoosePath(r.URL.EscapedPath())
	return strings.HasSuffix(path, "/info/refs") || strings.HasSuffix(path, "/git-upload-pack") ||
		strings.Contains(path, "/info/lfs/") || strings.Contains(path, ".git/objects/") || strings.HasSuffix(path, ".git/head")
}
