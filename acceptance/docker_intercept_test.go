//go:build acceptance

package acceptance

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
)

// rewriteBody changes a request on its way to the engine.
func (w *world) rewriteBody(r *http.Request, old, replacement string) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		w.t.Error(err)
	}
	changed := strings.ReplaceAll(string(body), old, replacement)
	r.Body, r.ContentLength = io.NopCloser(strings.NewReader(changed)), int64(len(changed))
}

// An interceptor stands between foundry and a real server.
type interceptor func(rw http.ResponseWriter, r *http.Request, next http.Handler)

// interceptDocker sends the world's Docker requests through intercept.
func (w *world) interceptDocker(intercept interceptor) {
	w.t.Helper()
	engine := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "docker" },
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0), // callers hang up on purpose
		Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(engineAddress(), "unix://"))
		}},
	}
	s := w.newServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { intercept(rw, r, engine) }))
	check(w.t, s.Listener.Close())
	var err error
	s.Listener, err = net.Listen("unix", w.path("engine.sock"))
	check(w.t, err)
	s.Start()
	w.setenv("DOCKER_HOST", "unix://"+w.path("engine.sock"))
}

// A lateWriter holds a reply back until wait returns.
type lateWriter struct {
	http.ResponseWriter
	wait func()
}

func (l lateWriter) WriteHeader(code int) {
	l.wait()
	l.ResponseWriter.WriteHeader(code)
}
