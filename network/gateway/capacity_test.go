package gateway

import (
	"fmt"
	"io"
	"net"
	"testing"

	"foundry/internal/audit"
)

// fill opens as many connections as the gateway serves, and returns one of them.
func (r *rig) fill() (last net.Conn) {
	// Under the race detector, thousands of real ones would outlast the time for a greeting.
	slots := r.session.Load().slots
	for range MaxConnections - 1 {
		slots <- struct{}{}
	}
	last = r.dial()
	eventually(r.t, "all connections are taken", func() bool { return len(slots) == MaxConnections })
	return last
}

func TestAConnectionPastTheLimitIsToldWhyAndLogged(t *testing.T) {
	r := newRig(t, "*.web.test")
	web := r.serve("plain.web.test:80", nil)
	r.start()
	held := r.fill()

	why := fmt.Sprintf("more than %d connections", MaxConnections)
	has(t, r.get("http://plain.web.test"), "429", why)
	has(t, r.get("https://tunnel.web.test"), "Too Many Requests", why)
	socks := r.dial()
	fmt.Fprint(socks, "\x05\x01\x00\x05\x01\x00\x03\x0esocks.web.test\x01\xbb")
	has(t, readHead(socks), "\x05\x00\x05\x02")
	equal(t, len(must(r.resolver("udp").LookupHost(t.Context(), "name.web.test."))), 1)
	// One that says nothing can't keep its place.
	must(io.ReadAll(r.dial()))
	for _, host := range []string{"plain.web.test", "tunnel.web.test", "socks.web.test", ""} {
		refused := func(e audit.Event) bool { return e.Denied && e.Reason == "too_many_connections" && e.Host == host }
		if !r.logged(refused) {
			t.Errorf("the log lacks the refusal of %q", host)
		}
	}
	web.saw(t, 0)

	check(t, held.Close())
	eventually(t, "there is room again", func() bool { return r.get("http://plain.web.test") == "200 OK hello" })
}

func TestEachOfACrowdPastTheLimitGetsItsRefusal(t *testing.T) {
	r := newRig(t, "web.test")
	r.start()
	r.fill()
	crowd := make([]net.Conn, 2*maxExcess)
	for i := range crowd {
		crowd[i] = r.dial()
		fmt.Fprint(crowd[i], "CONNECT web.test:443 HTTP/1.1\r\nHost: proxy\r\n\r\n")
	}
	for _, conn := range crowd {
		if has(t, readHead(conn), "HTTP/1.1 429"); t.Failed() {
			return
		}
	}
	equal(t, r.Usage().Refusals, int64(len(crowd)))
}
