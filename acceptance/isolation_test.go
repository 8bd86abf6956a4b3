//go:build acceptance

package acceptance

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
)

// wantUnreachable fails unless url is refused, both by the proxy and to a client that goes round it.
// A time-out is no refusal, as a slow way through would look the same.
func (w *world) wantUnreachable(box sandbox, url string) {
	w.t.Helper()
	const unresolved, unconnected = 6, 7 // curl's exit codes
	curl := func(bypass string) result {
		limit := fmt.Sprint(waitLimit.Seconds() / 2)
		return w.try("exec", box.Name, "--", "curl", "-fsS", "--max-time", limit, "--noproxy", bypass, url)
	}
	if r := curl(""); r.code == 0 || !strings.Contains(r.stderr, " 403") {
		w.t.Errorf("want the proxy to refuse: %s", r)
	}
	if r := curl("*"); r.code != unresolved && r.code != unconnected {
		w.t.Errorf("want no such name, or no connection: %s", r)
	}
}

func TestASandboxReachesOnlyWhatIsAllowed(t *testing.T) {
	withBothRoots(t, testASandboxReachesOnlyWhatIsAllowed)
}

func testASandboxReachesOnlyWhatIsAllowed(w *world) {
	t := w.t
	listed, unlisted := w.serveTLS(reply("listed"), "listed.test"), w.serveTLS(reply("unlisted"), "unlisted.test")
	w.configure("network: {connect_to: {listed.test: %q, unlisted.test: %q}}", listed.addr(), unlisted.addr())

	// On every address of the test namespace, as a careless service would be.
	service := w.newServer(reply("host"))
	check(t, service.Listener.Close())
	var err error
	service.Listener, err = net.Listen("tcp", ":0")
	check(t, err)
	service.Start()
	bridge := w.engine().shInPlainContainer(`python3 -c 'import socket
print(socket.inet_ntoa(bytes.fromhex(open("/proc/net/route").readlines()[1].split()[2])[::-1]))'`)
	control := w.engine().shInPlainContainer(fmt.Sprintf("curl -fsS http://%s:%d", bridge, service.port()))
	w.equal("the host from a plain container", control, "host")

	repo := w.repo("app")
	box, neighbour := w.create(repo, "--allow", "listed.test"), w.create(repo)
	w.engine().start(neighbour.Container, "python3", "-m", "http.server", "8000")
	next := "http://" + w.engine().address(neighbour.Container) + ":8000"
	w.eventually("the neighbour's server", func() bool {
		return w.try("exec", neighbour.Name, "--", "curl", "-fs", "--noproxy", "*", next).code == 0
	})

	probe := func() {
		w.equal("a listed host", w.sh(box.Name, "curl -fsS https://listed.test"), "listed")
		w.wantUnreachable(box, next)
		w.wantUnreachable(box, "https://unlisted.test")
		w.wantUnreachable(box, "http://unlisted.test")
		for _, host := range []string{"localhost", bridge, netip.MustParsePrefix(box.Subnet).Addr().Next().String()} {
			w.wantUnreachable(box, fmt.Sprintf("http://%s:%d", host, service.port()))
		}
	}
	probe()
	w.foundry("stop", box.Name)
	w.foundry("start", box.Name)
	probe()

	if n, m := len(unlisted.requests()), len(service.requests()); n != 0 || m != 1 {
		t.Errorf("the unlisted host saw %d requests, and the host's service %d after the control", n, m-1)
	}
	w.contains("the refusal", w.sh(box.Name, "curl -si http://unlisted.test"), "403", "unlisted.test", "allow")
}

func TestNetworkModesSurviveARestart(t *testing.T) {
	for _, c := range []struct {
		mode       string
		allow      bool
		site, port string
	}{
		{"limited", true, "site", "port"},
		{"host-only", true, "", "port"},
		{"none", false, "", ""},
	} {
		t.Run(c.mode, func(t *testing.T) {
			w := newWorld(t)
			site, port := w.serve(reply("site")), w.serve(reply("port"))
			local := fmt.Sprint("localhost:", port.port())
			w.configure("network: {allow: [site.test], connect_to: {site.test: %q}}", site.addr())
			args := []string{w.repo("app"), "--network", c.mode}
			if c.allow {
				args = append(args, "--allow", local)
			}
			box := w.create(args...)
			for range 2 {
				w.equal("the mode", w.status(box.Name).NetworkMode, c.mode)
				w.equal("an allowed site", w.sh(box.Name, "curl -fs http://site.test || true"), c.site)
				w.equal("a host port", w.sh(box.Name, "curl -fs --noproxy '' http://"+local+" || true"), c.port)
				w.foundry("stop", box.Name)
				w.with("FOUNDRY_NETWORK_MODE", "limited").foundry("start", box.Name)
			}
			if (c.site == "" && len(site.requests()) > 0) || (c.port == "" && len(port.requests()) > 0) {
				t.Error("a refused request reached its server")
			}
		})
	}
}
