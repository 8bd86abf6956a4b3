//go:build acceptance

package acceptance

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// The engine is real, and so is the way to its host: it never hears of the option that closes that.
func TestAnEngineThatDoesNotIsolateIsRefused(t *testing.T) {
	w := newWorld(t)
	const noOwner = `"dev.foundry.name":""`
	var deaf atomic.Bool
	var proofs atomic.Int32
	w.interceptDocker(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/networks/create") && deaf.Load() {
			w.rewriteBody(r, `inhibit_ipv4":"true"`, `unknown":"true"`)
			w.rewriteBody(r, `"dns_enabled":false`, `"dns_enabled":true`)
		}
		if strings.HasSuffix(r.URL.Path, "/create") && deaf.Load() {
			body, err := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			if err != nil || bytes.Contains(body, []byte("foundry-proof-")) && !bytes.Contains(body, []byte(noOwner)) {
				t.Errorf("after a kill, prune would spare this part of a proof: %s, %v", body, err)
			}
		}
		if strings.HasSuffix(r.URL.Path, ":empty/json") {
			proofs.Add(1)
		}
		next.ServeHTTP(rw, r)
	})
	repo := w.repo("app")
	w.create(repo, "--name", "box")
	proofs.Store(0)
	w.foundry("stop", "box")
	w.foundry("start", "box")
	w.equal("the proofs for a second start", fmt.Sprint(proofs.Load()), "0")

	deaf.Store(true)
	w.contains("what doctor finds", w.try("doctor").stdout, "isolation: this engine doesn't isolate", "not ready")
	w.foundry("destroy", "--purge", "box")
	w.contains("what new says", w.mustFail("new", repo), "engine_not_isolated", "reached a server on the engine's host")
	w.wantNothingLeft()
}
