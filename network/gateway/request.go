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
		refused := overLimit("too_many_requests", "more than %d requests are under way", MaxRequests)
		g.recorder.refuse(event, refused).write(w)
		return
	}
	if target.Host == ownHost {
		g.serveOwn(w, r, path)
		return
	}
	claimed := slices.Contains(g.hosts.gitHosts(), target) && g.config.Git.Claims(target, r.URL.Path)
	methods := methodsOf(r)
	decide := func(ctx context.Context) network.Decision {
		decision := g.hosts.decide(ctx, target, methods, path)
		if claimed && decision.Verdict != network.Denied {
			return network.Decision{Verdict: network.Allowed, Rule: "git remote"}
		}
		return decision
	}
	if isStartUpCall(r, target) && decide(r.Context()).Verdict == network.Unlisted {
		g.recorder.refuseQuietly(w, event)
		return
	}
	ctx, decision, by := g.Held.await(r.Context(), clientOf(r.Context()).from, target, decide)
	if !decision.Allowed() {
		g.recorder.refuse(event, g.hosts.refusal(target, decision).dueTo(by)).write(w)
		failCurl(w, r)
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer g.open.add(func() bool { return decide(ctx).Allowed() }, cancel)()
	r, event.Rule = r.WithContext(ctx), decision.Rule

	switch {
	case claimed:
		g.serveGit(w, r, event)
	case isPush(r.URL):
		event.Kind = audit.Push
		refused := forbidden("git_push", "a sandbox may push only to its own origin, not to %s", target.Host)
		g.recorder.refuse(event, refused).write(w)
	default:
		g.forward(w, r, target, event)
	}
}

// serveOwn answers what a sandbox asks of the gateway itself.
func (g *Gateway) serveOwn(w http.ResponseWriter, r *http.Request, path string) {
	switch {
	case strings.HasPrefix(path, programsPath) && g.config.Programs != nil:
		g.config.Programs.ServeHTTP(w, r)
	case r.Method == http.MethodPost && path == signPath:
		g.serveSign(w, r)
	default:
		g.serveRefusals(w, r)
	}
}

func isPush(u *url.URL) bool {
	const service = "git-receive-pack"
	path, query := network.LoosePath(u.EscapedPath()), network.LoosePath(strings.ReplaceAll(u.RawQuery, ";", "&"))
	return strings.HasSuffix(path, "/"+service) ||
		strings.HasSuffix(path, "/info/refs") && strings.Contains(query, service)
}

func isGit(r *http.Request) bool {
	path := network.LoosePath(r.URL.EscapedPath())
	return strings.HasSuffix(path, "/info/refs") || strings.HasSuffix(path, "/git-upload-pack") ||
		strings.Contains(path, "/info/lfs/") || strings.Contains(path, ".git/objects/") ||
		strings.HasSuffix(path, ".git/head")
}

// overrideHeaders make many servers treat a request as one of another method.
var overrideHeaders = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// methodsOf returns the methods that a server may take r for, its own first.
func methodsOf(r *http.Request) []string {
	var overrides []string
	for name, values := range r.Header {
		// To a server behind CGI, an underscore is a dash.
		if slices.Contains(overrideHeaders, http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))) {
			overrides = append(overrides, values...)
		}
	}
	for pair := range strings.FieldsFuncSeq(r.URL.RawQuery, func(c rune) bool { return c == '&' || c == ';' }) {
		pair, err := url.QueryUnescape(pair)
		if name, value, _ := strings.Cut(pair, "="); err == nil && (name == "_method" || name == "$httpMethod") {
			overrides = append(overrides, value)
		}
	}
	named := strings.Fields(strings.ToUpper(strings.ReplaceAll(strings.Join(overrides, ","), ",", " ")))
	slices.Sort(named)
	return append([]string{r.Method}, slices.Compact(named)...)
}

type pushLogKey struct{}

// serveGit hands a request to the git hook, with the means to call RecordPush.
func (g *Gateway) serveGit(w http.ResponseWriter, r *http.Request, request audit.Event) {
	record := func(event audit.Event) {
		event.Kind, event.Host, event.Port, event.Path = audit.Push, request.Host, request.Port, request.Path
		if event.Denied {
			g.recorder.record(event, forbidden(event.Reason, "%s", event.Detail))
		} else {
			// No flood may hide a push, and each one costs its sender a round trip to the remote.
			g.config.Audit(event)
		}
	}
	g.recorder.allowed(request)
	g.config.Git.ServeHTTP(w, r.WithContext(WithPushLog(r.Context(), record)))
}

// WithPushLog returns the context for a request to a GitHook, under which RecordPush calls record.
func WithPushLog(ctx context.Context, record func(audit.Event)) context.Context {
	return context.WithValue(ctx, pushLogKey{}, record)
}

// RecordPush audits what became of a push. ctx is that of a request to a GitHook.
func RecordPush(ctx context.Context, event audit.Event) {
	if record, ok := ctx.Value(pushLogKey{}).(func(audit.Event)); ok {
		record(event)
	}
}
