//go:build acceptance

package acceptance

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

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

// The interrupt comes at the worst time: Docker has acted, and foundry has no reply yet.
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
		return direct.must("docker", "ps", "--quiet", "--filter", "label=dev.foundry.home="+w.home.ID()) != ""
	})

	direct.engine().kill(direct.engine().owned("container")[0].id)

	r := p.wait()
	repaired.Store(true)
	w.wantRolledBack(r, 1)
}
