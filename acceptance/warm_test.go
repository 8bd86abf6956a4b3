//go:build acceptance

package acceptance

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
)

// warmCache holds what a first `new` learns by asking the host's package tools
// and the test image. That takes seconds, so most worlds begin with a copy.
var warmCache struct {
	sync.Mutex
	files map[string][]byte // by their paths in the foundry home
}

// newWorld is newBareWorld for a user who has made a sandbox before.
func newWorld(t *testing.T) *world { return newBareWorld(t).warm() }

func (w *world) warm() *world {
	t := w.t
	warmCache.Lock()
	defer warmCache.Unlock()
	if warmCache.files == nil {
		warmCache.files = fillCache(t)
	}
	for name, content := range warmCache.files {
		check(t, os.MkdirAll(filepath.Dir(w.home.Path(name)), 0o700))
		check(t, os.WriteFile(w.home.Path(name), content, 0o600))
	}
	return w
}

func fillCache(t testing.TB) map[string][]byte {
	w := makeWorld(t)
	w.foundry("destroy", "--purge", w.create(w.repo("app")).Name)
	files := map[string][]byte{}
	for _, path := range w.glob("cache/*/*.json") {
		name, err := filepath.Rel(string(w.home), path)
		check(t, err)
		files[name], err = os.ReadFile(path)
		check(t, err)
	}
	return files
}
