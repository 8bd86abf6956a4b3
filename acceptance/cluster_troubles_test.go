//go:build acceptance

package acceptance

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// apiProxy stands between foundry and the API server.
type apiProxy struct {
	*server
	// busy is how many of the next calls get 429.
	busy atomic.Int32
	// streams has what ends each call, by its request.
	streams sync.Map
}

// throughAPIProxy returns a view of w whose new sandboxes reach the cluster through a proxy.
func (w *world) throughAPIProxy() (*world, *apiProxy) {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	check(w.t, err)
	config.NextProtos = []string{"http/1.1"} // for the upgrades
	transport, err := rest.TransportFor(config)
	check(w.t, err)
	target, err := url.Parse(config.Host)
	check(w.t, err)
	next := httputil.NewSingleHostReverseProxy(target)
	next.Transport, next.FlushInterval, next.ErrorLog = transport, -1, log.New(io.Discard, "", 0)
	p := &apiProxy{}
	p.server = w.serve(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if p.busy.Add(-1) >= 0 {
			http.Error(rw, "Too many requests", http.StatusTooManyRequests)
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		p.streams.Store(r, cancel)
		next.ServeHTTP(rw, r.WithContext(ctx))
	}))
	return w.with("KUBECONFIG", w.write("kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: p,
 contexts: [{name: p, context: {cluster: p}}], clusters: [{name: p, cluster: {server: %q}}]}`, p.URL))), p
}

func (p *apiProxy) dropStreams() {
	p.streams.Range(func(_, cancel any) bool { cancel.(context.CancelFunc)(); return true })
}

func TestClusterTroublesAreSurvived(t *testing.T) {
	w := newClusterWorld(t)
	w.configure("root: read-only")
	proxied, api := w.throughAPIProxy()
	repo := w.repo("app")
	api.busy.Store(3)
	w.wantExit(proxied.try("new", repo, "--name", "box", "--count", "2"), 0, "fewer requests")
	w.with("FOUNDRY_BACKEND", "").create(repo, "--name", "near")

	running := w.start(w.command(w.bin, "exec", "box-1", "--", "sh", "-c",
		"echo idea >draft; echo waiting >&2; until [ -e /tmp/go ]; do sleep 0.1; done; echo whole"))
	running.awaitSaying("waiting")
	api.dropStreams()
	w.sh("box-1", "touch /tmp/go")
	w.wantExit(running.wait(), 0, "whole")

	pod := w.status("box-1").Container
	w.kubectl("create", "--raw", "/api/v1/namespaces/"+w.namespace()+"/pods/"+pod+"/eviction", "--filename",
		w.write("eviction.json", `{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "`+pod+`"}}`))
	w.kubectl("wait", "--for=delete", "pod/"+pod, "--timeout=60s")
	w.equal("the status after an eviction", w.status("box-1").Status, "broken")
	w.equal("the draft in the new pod", w.sh("box-1", "cat draft"), "idea")

	w.sh("box-2", "echo idea >draft")
	w.foundry("stop", "box-2")
	before := len(api.requests())
	w.contains("one list", strings.Join(strings.Fields(w.foundry("list")), " "),
		"box-1 running", "box-2 stopped app foundry/box-2 limited 0 dirty", "near running")
	var aboutPods []string
	for _, r := range api.requests()[before:] {
		if _, rest, found := strings.Cut(r.URL.Path, "/pods"); found {
			aboutPods = append(aboutPods, r.Method+rest)
		}
	}
	w.equal("its calls about pods", strings.Join(aboutPods, ", "), "GET")
}

func TestClusterLeavesOtherHomesAloneAndExplainsRefusals(t *testing.T) {
	w := newClusterWorld(t)
	w.configure("root: read-only")
	repo, other := w.repo("app"), w.with("FOUNDRY_HOME", w.path("other-home"))
	w.create(repo, "--name", "box")
	w.sh("box", "echo idea >draft")
	const kinds = "pods,pvc,networkpolicies"
	mine := fmt.Sprint(w.podsAndMore(kinds, "foundry.id"))

	w.wantExit(other.with("FOUNDRY_KUBERNETES_STORAGE_CLASS", "absent").try("new", repo, "--name", "box"), 1,
		"no storage class absent")
	w.wantExit(other.with("FOUNDRY_KUBERNETES_INIT_IMAGE", clusterRegistry+"/absent").try("new", repo), 1,
		"can't pull", "kubernetes.init_image")
	w.wantExit(other.with("FOUNDRY_KUBERNETES_START_TIMEOUT", "10s").try("new", repo, "--memory", "900000g"), 1,
		"found no node", "FailedScheduling", "Insufficient memory")
	interrupted := w.start(other.command(w.bin, "new", repo, "--name", "box")).awaitSaying("Creating box")
	w.eventually("its claim", func() bool { return len(w.podsAndMore("pvc", "")) == 2 })
	interrupted.signal(syscall.SIGINT)
	interrupted.wantCode(130)
	w.kubectl("create", "quota", "full", "--hard=persistentvolumeclaims=1")
	w.kubectl("wait", "--for=jsonpath={.status.used.persistentvolumeclaims}", "quota/full")
	w.wantExit(other.try("new", repo), 1, "quota of the namespace", "persistentvolumeclaims=1")

	other.foundry("destroy-all", "--yes")
	other.foundry("prune", "--yes")
	w.equal("the sandboxes' objects", fmt.Sprint(w.podsAndMore(kinds, "foundry.id")), mine)
	w.equal("the other home's", fmt.Sprint(w.podsAndMore(kinds, "foundry.home!="+w.home.ID())), "[]")
	w.equal("its draft", w.sh("box", "cat draft"), "idea")
}
