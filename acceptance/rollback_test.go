//go:build acceptance

package acceptance

import (
	"net/http"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
)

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
