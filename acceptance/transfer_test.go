//go:build acceptance

package acceptance

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

func TestTransfersRetryTemporaryFailures(t *testing.T) {
	w := newWorld(t)
	backend := w.gitBackend(w.repo("app"))
	var trouble atomic.Pointer[http.HandlerFunc]
	var troubled atomic.Int32 // how many more requests meet the trouble
	server := w.serveTLS(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if troubled.Add(-1) >= 0 {
			(*trouble.Load())(rw, r)
		} else {
			backend.ServeHTTP(rw, r)
		}
	}))
	with := func(times int32, handler http.HandlerFunc) result {
		trouble.Store(&handler)
		troubled.Store(times)
		return w.with("FOUNDRY_GIT_TIMEOUT", "5s").try("new", server.URL+"/owner/app")
	}
	answer := func(status int) http.HandlerFunc {
		return func(rw http.ResponseWriter, _ *http.Request) { rw.WriteHeader(status) }
	}

	if r := with(100, answer(http.StatusForbidden)); r.code != 1 || len(server.requests()) != 1 {
		t.Errorf("a refused login took %d requests, want 1: %s", len(server.requests()), r)
	}
	if r := with(2, answer(http.StatusServiceUnavailable)); r.code != 0 || strings.Count(r.stderr, "Trying again") < 2 {
		t.Errorf("want success on the third try: %s", r)
	}
	silence := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	if r := with(1, silence); r.code != 0 || !strings.Contains(r.stderr, "went silent") {
		t.Errorf("want success after a silence: %s", r)
	}
	if r := with(100, answer(http.StatusForbidden)); r.code != 1 {
		t.Errorf("a mirror at hand lifted a refusal: %s", r)
	}
	server.Close()
	if r := with(0, nil); r.code != 0 || !strings.Contains(r.stderr, "the copy fetched earlier is used") {
		t.Errorf("want a warning and a sandbox when offline: %s", r)
	}
}

func TestATokenInAURLIsNeitherKeptNorShown(t *testing.T) {
	w := newWorld(t)
	const token = "tok-5f4dcc3b5aa765d61d8327deb882cf99"
	backend := w.gitBackend(w.repo("app"))
	server := w.serveTLS(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			rw.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(rw, r)
	}))
	url := strings.Replace(server.URL, "//", "//me:"+token+"@", 1)
	w.git("-C", "app", "remote", "add", "origin", url+"/owner/app")

	for _, c := range []struct {
		repo  string
		works bool
	}{
		{url + "/owner/app", true}, {"app", true},
		{url + "/owner/missing", false}, {url + ":bad/%zz", false}, {server.URL + "/owner/app", false},
	} {
		r := w.try("new", c.repo, "--json")
		if (r.code == 0) != c.works || strings.Contains(r.stdout+r.stderr, token) {
			t.Errorf("want success %t, and no token: %s", c.works, r)
		}
	}

	if r := w.run("grep", "-rlD", "skip", token, string(w.home)); r.code != 1 {
		t.Errorf("the token is stored: %s", r)
	}
}
