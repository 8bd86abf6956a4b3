package gateway

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"foundry/internal/audit"
	"foundry/network"
	"foundry/network/githubapi"
)

// maxRedirects is enough for Gradle's distributions, which take two.
const maxRedirects = 4

var redirectStatuses = []int{
	http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther,
	http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
}

// followsRedirects reports whether r is a download from a host whose redirects the gateway may follow by itself.
// Many sites redirect to wherever a query says, which would let a sandbox name any URL.
func (h *hostRules) followsRedirects(r *http.Request, target network.Target) bool {
	covers := func(registry network.Rule) bool { return registry.Covers(target) }
	isDownload := r.URL.RawQuery == "" && (r.Method == http.MethodGet || r.Method == http.MethodHead)
	return h.config.Settings.FollowRedirects && isDownload &&
		(target.Host == githubapi.Host || slices.ContainsFunc(h.config.Settings.Registries, covers))
}

// redirectFollower fetches what a reply redirects to, if no rule mentions that. Storage hosts serve anyone's buckets,
// so a sandbox can't be let onto one. This way it sends such a host nothing of its own, but for a range of bytes.
type redirectFollower struct {
	first    http.RoundTripper
	exchange *exchange
}

func (f redirectFollower) RoundTrip(r *http.Request) (*http.Response, error) {
	g := f.exchange.gateway
	response, err := f.first.RoundTrip(r)
	for hop, asked := 0, r; err == nil && hop < maxRedirects; hop++ {
		next, target, ok := redirected(r, response)
		if !ok || f.holdsSecret(response) || names(asked, target) {
			break
		}
		// The client follows an allowed redirect itself, and is told of a denied one. But once it has
		// missed a hop, it couldn't resolve a relative Location. On the first host, only its own rules count.
		verdict := g.hosts.decide(r.Context(), target, methodsOf(next), next.URL.EscapedPath()).Verdict
		isStorage := verdict == network.Unlisted && target.Host != f.exchange.target.Host
		if !isStorage && (verdict != network.Allowed || hop == 0) {
			break
		}
		g.recorder.allowed(audit.Event{
			Kind: audit.Request, Host: target.Host, Port: target.Port, Method: next.Method,
			Path: next.URL.EscapedPath(), Rule: "redirect from " + f.exchange.target.Host,
		})
		if err = response.Body.Close(); err == nil {
			response, err = g.upstream.transportFor(next.URL.Scheme, target).RoundTrip(next)
		}
		if r = next; err != nil {
			return nil, fmt.Errorf("it redirects to %s: %w", target, err)
		}
	}
	return response, err
}

// holdsSecret reports whether following a redirect would take a real credential to another host.
func (f redirectFollower) holdsSecret(response *http.Response) bool {
	location := response.Header.Get("Location")
	return f.exchange.echoes.String(location) != location
}

// names reports whether r's path or headers have target's name. Some servers redirect to where those say,
// as to //example.com/ or to the Referer, and the sandbox would then have chosen the host.
func names(r *http.Request, target network.Target) bool {
	return strings.Contains(strings.ToLower(network.UnescapeFully(fmt.Sprint(r.URL.Path, r.Header))), target.Host)
}

// redirected returns the request that a reply to r redirects to, if that is on a usual port and no less secure.
func redirected(r *http.Request, response *http.Response) (*http.Request, network.Target, bool) {
	to, err := r.URL.Parse(response.Header.Get("Location"))
	if err != nil || !slices.Contains(redirectStatuses, response.StatusCode) || to.User != nil ||
		to.Scheme != "https" && to.Scheme != r.URL.Scheme {
		return nil, network.Target{}, false
	}
	port := map[string]uint16{"http": 80, "https": 443}[to.Scheme]
	target, err := network.ParseTarget(to.Host, port)
	// Another spelling of the host would get past names.
	if err != nil || target.Port != port || !strings.EqualFold(to.Hostname(), target.Host) {
		return nil, target, false
	}
	to.Host = authority(target, to.Scheme)
	next := &http.Request{Method: r.Method, URL: to, Host: to.Host, Header: http.Header{}}
	if bytes := r.Header.Get("Range"); byteRange().MatchString(bytes) {
		next.Header.Set("Range", bytes)
	}
	return next.WithContext(r.Context()), target, true
}

var byteRange = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^bytes=\d{0,15}-\d{0,15}$`) })
