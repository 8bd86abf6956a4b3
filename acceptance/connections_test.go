//go:build acceptance

package acceptance

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"foundry/network/gateway"
)

// barrier answers nobody until count requests are under way.
func barrier(count int) http.Handler {
	var mu sync.Mutex
	all := make(chan struct{})
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		mu.Lock()
		if count--; count == 0 {
			close(all)
		}
		mu.Unlock()
		select {
		case <-all:
			fmt.Fprint(rw, "hello")
		case <-r.Context().Done():
		}
	})
}

// openTunnelsScript opens many tunnels at once, keeps them open, and counts the proxy's answers by status.
const openTunnelsScript = `
import collections, resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
def connect():
    s = socket.create_connection(("127.0.0.2", 3128))
    s.sendall(b"CONNECT site.test:443 HTTP/1.1\r\n\r\n")
    return s
held = [connect() for _ in range(int(sys.argv[1]))]
print(sorted(collections.Counter(s.recv(200)[9:12].decode() for s in held).items()))`

// parallelRequestsScript makes its requests all at once, each on a connection of its own, and prints
// how many got which reply.
const parallelRequestsScript = `
import collections, http.client, sys
def ask():
    c = http.client.HTTPConnection(sys.argv[1], timeout=60)
    c.request("GET", sys.argv[2], headers={"Connection": "close"})
    return c
held = [ask() for _ in range(int(sys.argv[3]))]
print(dict(collections.Counter(c.getresponse().read().decode() for c in held)))`

func TestHundredsOfConnectionsAreServedAndOnePastTheLimitIsRefused(t *testing.T) {
	const many = 750
	w := newWorld(t)
	proxied, direct, site := w.serve(barrier(many)), w.serve(barrier(many)), w.serve(reply(""))
	w.configure("network: {connect_to: {proxied.test: %q, direct.test: %q, site.test: %q}}",
		proxied.addr(), direct.addr(), site.addr())
	box := w.create(w.repo("app"), "--allow", "proxied.test", "--allow", "direct.test", "--allow", "site.test")
	python := func(script string, args ...string) string {
		return w.foundry(append([]string{"exec", box.Name, "--", "python3", "-c", script}, args...)...)
	}

	served := fmt.Sprintf("{'hello': %d}", many)
	w.equal("by the proxy",
		python(parallelRequestsScript, gateway.ProxyAddress, "http://proxied.test/", fmt.Sprint(many)), served)
	w.equal("round the proxy", python(parallelRequestsScript, "direct.test", "/", fmt.Sprint(many)), served)
	w.equal("the refusals so far", w.foundry("audit", box.Name, "--denied", "--json"), "")

	// A new gateway holds none of those connections.
	w.foundry("stop", box.Name, "--grace", "0s")
	answers := python(openTunnelsScript, fmt.Sprint(gateway.MaxConnections+10))
	w.equal("the answers", answers, fmt.Sprintf("[('200', %d), ('429', 10)]", gateway.MaxConnections))
	log := w.foundry("audit", box.Name, "--denied", "--json")
	w.equal("the refusals in the log", fmt.Sprint(strings.Count(log, `"reason":"too_many_connections"`)), "10")
	w.contains("the log", log, `"host":"site.test"`)
}

func TestASandboxReachesItsOwnServerByEachOfItsNames(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"), "--name", "My_Box")
	w.engine().start(box.Container, "python3", "-m", "http.server", "8000")
	w.eventually("the server", func() bool {
		return w.sh(box.Name, "curl -s localhost:8000/README.md || true") == "hello"
	})
	for _, host := range []string{"0.0.0.0", "$(hostname)", "$(hostname -i)"} {
		w.equal(host, w.sh(box.Name, "curl -sS http://"+host+":8000/README.md"), "hello")
	}
}
