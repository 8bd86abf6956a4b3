//go:build acceptance

package acceptance

import (
	"bytes"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// interceptor stands between foundry and a real server.
type interceptor func(rw http.ResponseWriter, r *http.Request, next http.Handler)

// interceptDocker sends the world's Docker requests through meddle.
func (w *world) interceptDocker(intercept interceptor) {
	w.t.Helper()
	engine := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "docker" },
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0), // callers hang up on purpose
		Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://"))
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

// eachEngineStep runs test for each request by which `new` changes the engine.
func eachEngineStep(t *testing.T, test func(w *world, isStep func(*http.Request) bool)) {
	t.Parallel()
	for name, path := range map[string]string{
		"network":   `/networks/create$`,
		"container": `/containers/create$`,
		"start":     `/containers/[^/]+/start$`,
		"exec":      `/containers/[^/]+/exec$`,
	} {
		t.Run(name, func(t *testing.T) {
			step := regexp.MustCompile(path)
			test(newWorld(t), func(r *http.Request) bool { return step.MatchString(r.URL.Path) })
		})
	}
}

// wantRolledBack checks that r left nothing, and that the same command now works.
func (w *world) wantRolledBack(r result, code int) {
	w.t.Helper()
	if r.code != code {
		w.t.Errorf("want exit code %d: %s", code, r)
	}
	w.wantNothingLeft()
	w.must(r.args[0], r.args[1:]...)
	w.equal("the second try", w.sh("box", "cat README.md"), "hello")
}

func TestNewRollsBackWhenDockerFails(t *testing.T) {
	eachEngineStep(t, func(w *world, isStep func(*http.Request) bool) {
		var repaired atomic.Bool
		w.interceptDocker(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if isStep(r) && !repaired.Load() {
				http.Error(rw, "the engine's own reason", http.StatusInternalServerError)
				return
			}
			next.ServeHTTP(rw, r)
		})
		r := w.try("new", w.repo("app"), "work", "--name", "box")
		repaired.Store(true)
		w.contains("the message", r.stderr, "the engine's own reason")
		w.wantRolledBack(r, 1)
	})
}

// The interrupt comes at the worst time: Docker has acted, and foundry has not heard.
func TestNewRollsBackOnInterrupt(t *testing.T) {
	eachEngineStep(t, func(w *world, isStep func(*http.Request) bool) {
		var reached atomic.Bool
		interrupted, release := context.WithCancel(context.Background())
		defer release()
		w.interceptDocker(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if !isStep(r) || interrupted.Err() != nil {
				next.ServeHTTP(rw, r)
				return
			}
			next.ServeHTTP(lateWriter{rw, func() { reached.Store(true); <-interrupted.Done() }}, r)
		})
		p := w.start(w.command(w.bin, "new", w.repo("app"), "work", "--name", "box"))
		w.eventually("the step", reached.Load)
		p.signal(syscall.SIGINT)
		release()
		w.wantRolledBack(p.wait(), 130)
	})
}

func TestNewRollsBackAContainerThatEndsBeforeItsRelayStarts(t *testing.T) {
	w := newWorld(t)
	direct := *w
	var repaired atomic.Bool
	w.interceptDocker(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "/exec") || repaired.Load() {
			next.ServeHTTP(rw, r)
			return
		}
		http.Error(rw, "not running", http.StatusConflict)
	})
	p := w.start(w.command(w.bin, "new", w.repo("app"), "work", "--name", "box"))
	w.eventually("the container to run", func() bool {
		id := direct.must("docker", "ps", "--quiet", "--filter", "label=dev.foundry.home="+w.home.ID())
		return id != "" && direct.must("docker", "logs", id) != ""
	})

	direct.must("docker", "kill", direct.owned("container")[0])

	r := p.wait()
	repaired.Store(true)
	w.wantRolledBack(r, 1)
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

func TestNewRollsBackAnInterruptedClone(t *testing.T) {
	w := newWorld(t)
	var stalled atomic.Bool
	backend := w.gitBackend(w.repo("app"))
	remote := w.serveTLS(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && stalled.CompareAndSwap(false, true) {
			<-r.Context().Done()
			return
		}
		backend.ServeHTTP(rw, r)
	}))
	p := w.start(w.command(w.bin, "new", remote.URL+"/owner/app", "--name", "box"))
	w.eventually("the clone", stalled.Load)
	p.signal(syscall.SIGINT)
	w.wantRolledBack(p.wait(), 130)
}

func TestNewRollsBackACopyThatFailsHalfway(t *testing.T) {
	w := newWorld(t)
	w.write("data/a.txt", "copied first")
	check(t, syscall.Mkfifo(w.path("data/b.pipe"), 0o600))
	r := w.try("new", w.repo("app"), "--name", "box", "--copy", "data")
	w.contains("the message", r.stderr, "b.pipe", "hint: ")
	check(t, os.Remove(w.path("data/b.pipe")))
	w.wantRolledBack(r, 1)
}

func TestNewNoticesAnEngineThatCannotSeeTheHome(t *testing.T) {
	w := newWorld(t)
	w.wantMissingMountReported(string(w.home))
}

func TestNewNoticesAnEngineThatCannotSeeTheWorktree(t *testing.T) {
	w := newWorld(t)
	w.wantMissingMountReported(w.home.Worktree("box"))
}

// wantMissingMountReported plays an engine that finds an empty folder in place of unseen.
func (w *world) wantMissingMountReported(unseen string) {
	var repaired atomic.Bool
	check(w.t, os.Mkdir(w.path("empty"), 0o755))
	w.interceptDocker(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/containers/create") && !repaired.Load() {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				w.t.Error(err)
			}
			body = bytes.ReplaceAll(body, []byte(unseen), []byte(w.path("empty")))
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
		next.ServeHTTP(rw, r)
	})
	r := w.try("new", w.repo("app"), "--name", "box")
	repaired.Store(true)
	w.contains("the message", r.stderr, "can't see the worktree", "hint: ")
	w.wantRolledBack(r, 1)
}
