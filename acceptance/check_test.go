//go:build acceptance

package acceptance

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (w *world) wantRefused(r result, why string) {
	w.t.Helper()
	if r.code != 126 || !strings.Contains(r.stderr, why) {
		w.t.Errorf("want a refusal that says %q: %s", why, r)
	}
}

// mustFail runs a command that has to fail, and returns its error's code and message.
func (w *world) mustFail(args ...string) string {
	w.t.Helper()
	r := w.try(slices.Insert(args, 1, "--json")...)
	if r.code == 0 {
		w.t.Fatalf("want a failure: %s", r)
	}
	failed := decode[failure](w, r.stdout).Error
	return failed.Code + ": " + failed.Message
}

func (w *world) wantExit(r result, code int, said ...string) {
	w.t.Helper()
	if r.code != code {
		w.t.Errorf("want exit code %d: %v", code, r)
	}
	w.contains("the output", r.stdout+r.stderr, said...)
}

func (w *world) lacks(what, got string, unwanted ...string) {
	w.t.Helper()
	for _, text := range unwanted {
		if strings.Contains(got, text) {
			w.t.Errorf("%s holds %q:\n%s", what, text, got)
		}
	}
}

// eventually polls until done reports true.
func (w *world) eventually(what string, done func() bool) {
	w.t.Helper()
	if !poll(waitLimit, done) {
		w.t.Fatalf("gave up waiting for %s", what)
	}
}

// poll looks less often the longer it has waited, since most looks start programs that slow down what it waits for.
func poll(limit time.Duration, done func() bool) bool {
	start := time.Now()
	for !done() {
		waited := time.Since(start)
		if waited > limit {
			return false
		}
		<-time.After(min(25*time.Millisecond+waited/4, 500*time.Millisecond))
	}
	return true
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *world) equal(what, got, want string) {
	w.t.Helper()
	if got != want {
		w.t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func (w *world) contains(what, got string, wants ...string) {
	w.t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			w.t.Errorf("%s lacks %q:\n%s", what, want, got)
		}
	}
}
