// Package githttp answers a sandbox's git over git's smart HTTP protocol. Fetches come from the host's copy of a
// remote, and pushes go on only through the policy. It decides nothing about a push, and handles no login. It is not an
// API.
package githttp

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"foundry/internal/audit"
	"foundry/internal/git"
	"foundry/network"
	"foundry/network/gateway"
	"foundry/worktree"
	"foundry/worktree/push"
)

// Sandbox is what a Server needs to know of the sandbox that it serves.
type Sandbox interface {
	AllowedRepos() worktree.AllowedRepos
	Remote(worktree.Source) *push.Remote
	Pusher(worktree.Source) push.Pusher
	// OfferedRefs are added to those of its origin.
	OfferedRefs(context.Context) (map[string]worktree.BranchTip, error)
}

// mostTransfers bounds the gits that a sandbox keeps busy on the host. Further requests wait.
const mostTransfers = 8

// Server is a gateway.GitHook.
type Server struct {
	name      string
	sandbox   Sandbox
	paths     *regexp.Regexp
	transfers limiter
	pushes    limiter
	silence   time.Duration
}

// New returns the server for the named sandbox.
func New(name string, sandbox Sandbox) *Server {
	return &Server{
		name: name, sandbox: sandbox, transfers: make(limiter, mostTransfers), pushes: make(limiter, 1),
		silence: longestSilence,
		paths:   regexp.MustCompile(`^(/.+?)/+(info/refs|git-upload-pack|git-receive-pack|info/lfs/.*)$`),
	}
}

// Hosts lists the hosts of the allowed repositories.
func (s *Server) Hosts() []network.Target {
	var targets []network.Target
	for _, host := range s.sandbox.AllowedRepos().Hosts() {
		// The gateway refuses a name that it can't parse, and says why.
		if target, err := network.ParseTarget(host, 443); err == nil {
			targets = append(targets, target)
		}
	}
	return targets
}

// Claims reports whether path is git's, in an allowed repository.
func (s *Server) Claims(host network.Target, path string) bool {
	_, ok := s.locate(host.String(), path)
	return ok
}

// route is where a request leads.
type route struct {
	address, endpoint string
	source            worktree.Source
	takesPushes       bool
}

func (s *Server) locate(host, path string) (at route, ok bool) {
	// Each link of an answer to Git LFS repeats the path.
	const longestPath = 2048
	match := s.paths.FindStringSubmatch(path)
	if match == nil || len(path) > longestPath {
		return at, false
	}
	at = route{address: host + match[1], endpoint: match[2]}
	repos := s.sandbox.AllowedRepos()
	if at.source, at.takesPushes = repos.PushTarget(at.address); at.takesPushes {
		return at, true
	}
	at.source, ok = repos.Find(at.address)
	return at, ok
}

const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
)

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	at, ok := s.locate(r.URL.Host, r.URL.Path)
	if !ok {
		http.NotFound(w, r)
		return
	}
	service, advertising := at.endpoint, at.endpoint == "info/refs"
	if advertising {
		service = r.URL.Query().Get("service")
	}
	if service == receivePack && !at.takesPushes {
		message := fetchOnly(at)
		gateway.RecordPush(r.Context(), audit.Event{Denied: true, Reason: "git_push", Detail: message})
		http.Error(w, "foundry: "+message, http.StatusForbidden)
		return
	}
	limits := deadlines{http.NewResponseController(w), s.silence, time.Now().Add(requestTimeout)}
	late := fmt.Errorf("the request did not finish within %s", requestTimeout)
	ctx, cancel := context.WithDeadlineCause(r.Context(), limits.end, late)
	defer cancel()
	r = r.WithContext(ctx)
	r.Body = timedBody{r.Body, limits}
	reply := &reply{w: w, deadlines: limits}
	err := s.transfers.run(r.Context(), func() error {
		switch post := r.Method == http.MethodPost; {
		case advertising && service == uploadPack:
			return s.advertiseFetch(reply, r, at)
		case advertising && service == receivePack:
			return s.advertisePush(reply, r, at)
		case post && service == uploadPack:
			return s.fetch(reply, r, at)
		case post && service == receivePack:
			return s.pushes.run(r.Context(), func() error { return s.push(reply, r, at) })
		case strings.HasPrefix(at.endpoint, lfsPrefix):
			return s.serveLFS(reply, r, at)
		}
		http.Error(w, "foundry: only git's smart protocol is served here", http.StatusForbidden)
		return nil
	})
	if err != nil {
		reply.fail(err)
	}
}

func fetchOnly(at route) string {
	return "a sandbox may push only to its own origin, and may only fetch from " + at.source.GuestURL()
}

// limiter runs as many functions at once as it has room for.
type limiter chan struct{}

func (t limiter) run(ctx context.Context, work func() error) error {
	select {
	case t <- struct{}{}:
		defer func() { <-t }()
		return work()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// reply is a body that goes out as it is written.
type reply struct {
	w         http.ResponseWriter
	deadlines deadlines
	begun     bool
}

func (r *reply) setType(contentType string) {
	r.w.Header().Set("Content-Type", contentType)
	r.w.Header().Set("Cache-Control", "no-cache")
}

func (r *reply) Write(data []byte) (n int, err error) {
	r.begun = true
	err = r.deadlines.within(r.deadlines.SetWriteDeadline, func() (err error) {
		if n, err = r.w.Write(data); err != nil {
			return err
		}
		return r.deadlines.Flush()
	})
	return n, err
}

// fail tells git why, in the plain text that it shows. In a reply under way, git's own protocol has done so.
func (r *reply) fail(err error) {
	if !r.begun {
		http.Error(r.w, "foundry: "+git.Explain(err), http.StatusBadGateway)
	}
}

func decompressed(r *http.Request) (io.Reader, error) {
	switch encoding := r.Header.Get("Content-Encoding"); encoding {
	case "", "identity":
		return r.Body, nil
	case "gzip", "x-gzip":
		return gzip.NewReader(r.Body)
	default:
		return nil, fmt.Errorf("a request encoded as %q can't be read", encoding)
	}
}
