//go:build acceptance

package acceptance

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

func TestTheHostsGitFileIsOutOfReach(t *testing.T) {
	w := newWorld(t)
	var dropping atomic.Bool
	w.interceptDocker(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/containers/create") && dropping.Load() {
			w.rewriteBody(r, `"Target":"/workspace/.git"`, `"Target":"/tmp/dropped"`)
		}
		next.ServeHTTP(rw, r)
	})
	box := w.create(w.repo("app"))
	dropping.Store(true)
	w.contains("an engine that drops the mount", w.mustFail("new", w.path("app")), "could write the host's .git")
	dropping.Store(false)
	// A hard link gives the file a second name, as a disk that ignores case does.
	w.foundry("stop", box.Name)
	check(t, os.Link(box.Worktree+"/.git", box.Worktree+"/.GIT"))
	w.contains("a disk that ignores case", w.mustFail("start", box.Name), "could write the host's .git")
	w.equal("the container", w.engine().state(box.Container), "exited")
}

func TestNewNoticesAnEngineThatCannotSeeTheHome(t *testing.T) {
	w := newWorld(t)
	w.wantMissingMountReported(string(w.home))
}

func TestNewNoticesAnEngineThatCannotSeeTheWorktree(t *testing.T) {
	w := newWorld(t)
	w.wantMissingMountReported(w.home.Worktree("box"))
}

// wantMissingMountReported simulates an engine that finds an empty folder in place of unseen.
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
	r := w.with("FOUNDRY_FILES", "shared").try("new", w.repo("app"), "--name", "box")
	repaired.Store(true)
	w.contains("the message", r.stderr, "can't see the worktree", "hint: ")
	w.wantRolledBack(r, 1)
}
