package gateway

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"foundry/internal/audit"
	"foundry/network"
)

func TestAnEmptyListAllowsNothing(t *testing.T) {
	r := newRig(t)
	web := r.serve("web.test", nil)
	r.start()
	has(t, r.get("https://web.test"), "Forbidden", "web.test is not allowed", "foundry allow SANDBOX web.test")
	web.saw(t, 0)
	check(t, r.SetRules(rules("web.test"), nil))
	equal(t, r.get("https://web.test"), "200 OK hello")
}

func TestOddNamesDontPassTheSuffixCheck(t *testing.T) {
	r := newRig(t, "*.web.test")
	r.serve("a.web.test", nil)
	r.start()
	for _, name := range []string{
		"local\x00.web.test", "local%00.web.test", "local%2e.web.test", "local#.web.test",
		"local@a.web.test", "localweb.test",
	} {
		_, answer := r.connectTo(name + ":443")
		has(t, answer, "HTTP/1.1 40")
		conn := r.dial()
		fmt.Fprintf(conn, "\x05\x01\x00\x05\x01\x00\x03%c%s\x01\xbb", len(name), name)
		has(t, readHead(conn), "\x05\x00\x05\x02")
	}
	equal(t, r.lookups, 0)
	equal(t, r.get("https://a.web.test"), "200 OK hello")
}

func TestAnAllowedNameOnALocalAddressNeedsARuleForThatAddress(t *testing.T) {
	r := newRig(t)
	web := r.serve("local.test", nil)
	clear(r.config.Settings.ConnectTo)
	r.config.Settings.Allow = rules("local.test:*")
	r.start()
	address := "https://local.test:" + web.port()
	has(t, r.get(address), "Forbidden", "loopback")
	has(t, r.get("http://local.test:"+web.port()), "403", "loopback")
	web.saw(t, 0)
	check(t, r.SetRules(rules("127.0.0.0/8:"+web.port()), nil))
	r.lookups = 0
	equal(t, r.get(address), "200 OK hello")
	equal(t, r.lookups, 1)
}

func TestTheHostHeaderAndTheHelloCantChooseAnotherServer(t *testing.T) {
	r := newRig(t, "tunnel.test", "other.test")
	r.grant("api.test")
	api, tunnel, other := r.serve("api.test", nil), r.serve("tunnel.test", nil), r.serve("other.test", nil)
	r.start()
	has(t, r.get("https://api.test", "Host", "other.test", "X-Api-Key", placeholder), "403", "Host header")
	conn, _ := r.connectTo("tunnel.test:443")
	if tls.Client(conn, r.trust("hidden.test")).Handshake() == nil {
		t.Error("the handshake passed")
	}
	equal(t, r.logged(func(e audit.Event) bool {
		return e.Denied && strings.Contains(e.Detail, "hello names hidden.test")
	}), true)
	conn, _ = r.connectTo("tunnel.test:443")
	fmt.Fprint(conn, "\x15\x03\x01\x00\x02\x01\x5a") // A warning, which a server skips.
	has(t, fmt.Sprint(tls.Client(conn, r.trust("veiled.test")).Handshake()), "EOF")
	api.saw(t, 0)
	tunnel.saw(t, 0)
	other.saw(t, 0)
	equal(t, r.get("https://api.test", "Host", "API.test:443"), "200 OK hello")
}

func TestPathsAndQueriesPassAsTheyWereWritten(t *testing.T) {
	r := newRig(t, "GET web.test")
	web := r.serve("web.test", nil)
	r.start()
	for written, want := range map[string]string{
		"/@scope%2fname?a=1;b=%zz": "/@scope%2fname?a=1;b=%zz",
		"//a/../b":                 "//a/../b",
		"/a%2fb|c":                 "/a%2Fb%7Cc",
	} {
		equal(t, r.run("curl", "-sS", "--path-as-is", "https://web.test"+written), "hello")
		equal(t, web.last().RequestURI, want)
	}
}

func TestMethodAndPathLimits(t *testing.T) {
	r := newRig(t, "GET web.test/docs")
	r.config.Settings.Deny = rules("web.test/docs/private")
	web := r.serve("web.test", nil)
	r.start()
	for _, path := range []string{
		"/", "/docs2", "/docs/../x", "/docs/%2e%2e%2fx", "/docs/private/x", "/docs//PRIVATE",
	} {
		has(t, r.get("https://web.test"+path), "403")
	}
	has(t, r.send(http.MethodPost, "https://web.test/docs", ""), "403")
	web.saw(t, 0)
	equal(t, r.get("https://web.test/docs/a"), "200 OK hello")
}

func TestAMethodOverrideCountsAsTheMethod(t *testing.T) {
	r := newRig(t, "GET,POST web.test", "open.test", "api.test")
	r.config.Settings.Deny = rules("DELETE open.test")
	r.grant("POST api.test")
	web, open, api := r.serve("web.test", nil), r.serve("open.test", nil), r.serve("api.test", nil)
	r.start()
	headers := []string{"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override", "X_HTTP_Method"}
	for _, address := range []string{"https://web.test/", "https://open.test/"} {
		for _, header := range headers {
			has(t, r.send(http.MethodPost, address, "", header, "get, delete"), "403")
		}
		has(t, r.send(http.MethodPost, address+"?a=%&%5Fmethod=DELETE", ""), "403")
		has(t, r.send(http.MethodPost, address+"?$httpMethod=DELETE", ""), "403")
	}
	web.saw(t, 0)
	open.saw(t, 0)
	equal(t, r.send(http.MethodPost, "https://web.test", "", "X-HTTP-Method-Override", "GET"), "200 OK hello")
	equal(t, web.last().Header.Get("X-HTTP-Method-Override"), "GET")
	for override, want := range map[string]string{"": realKey, "DELETE": placeholder} {
		r.send(http.MethodPost, "https://api.test", "", "X-Api-Key", placeholder, "X-HTTP-Method-Override", override)
		equal(t, api.last().Header.Get("X-Api-Key"), want)
	}
}

func TestAStoredRuleForASharedDomainStillHolds(t *testing.T) {
	r := newRig(t, "*.github.io")
	r.grant("*.googleapis.com")
	r.serve("me.github.io", nil)
	r.start()
	equal(t, r.get("https://me.github.io"), "200 OK hello")
}

func TestModes(t *testing.T) {
	for mode, want := range map[network.Mode][2]int{
		network.Limited: {1, 1}, network.HostOnly: {0, 1}, network.None: {0, 0},
	} {
		r := newRig(t)
		web, local := r.serve("web.test", nil), r.serve("unused.test:80", nil)
		r.config.Settings.Mode, r.config.Settings.Allow = mode, rules("web.test", "localhost:"+local.port())
		r.start()
		r.get("https://web.test")
		r.get("http://localhost:" + local.port())
		equal(t, [2]int{web.count(), local.count()}, want)
	}
}

func TestAnUnreachableServerIsNamed(t *testing.T) {
	r := newRig(t, "gone.test")
	r.start()
	has(t, r.get("https://gone.test"), "Bad Gateway", "gone.test", "no such host")
}

func TestAServerWithAnUntrustedCertificateGetsNoKey(t *testing.T) {
	r := newRig(t)
	r.grant("api.test")
	api := r.serve("api.test", nil)
	clear(r.hostEnv)
	r.start()
	has(t, r.get("https://api.test", "X-Api-Key", placeholder), "502", "certificate")
	api.saw(t, 0)
}

type origin struct{}

func (origin) Hosts() []network.Target { return []network.Target{{Host: "git.test", Port: 443}} }

func (origin) Claims(_ network.Target, path string) bool { return strings.HasPrefix(path, "/me/repo/") }

func (origin) ServeHTTP(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "origin ", r.URL) }

func TestTheGitHookAnswersInEveryModeButNone(t *testing.T) {
	const address = "https://git.test/me/repo/git-receive-pack"
	for mode, answers := range map[network.Mode]bool{
		network.Limited: true, network.HostOnly: true, network.None: false,
	} {
		r := newRig(t)
		r.config.Git, r.config.Settings.Mode = origin{}, mode
		remote := r.serve("git.test", nil)
		r.start()
		equal(t, r.get(address) == "200 OK origin "+address, answers)
		_, err := r.resolver("udp").LookupHost(t.Context(), "git.test.")
		equal(t, err == nil, answers)
		has(t, r.get("https://git.test/other/repo"), "Forbidden")
		remote.saw(t, 0)
	}
}

func TestOtherPushesAreRefusedAndGitGetsNoCredential(t *testing.T) {
	r := newRig(t)
	r.grant("git.test")
	remote := r.serve("git.test", nil)
	r.start()
	for _, path := range []string{
		"git-receive-pack", "git%2dreceive-pack/", "info/refs?service=git-receive-pack",
		"info/refs?a=b&service=git%2Dreceive-pack",
	} {
		has(t, r.send(http.MethodPost, "https://git.test/you/repo.git/"+path, ""), "403", "push")
	}
	remote.saw(t, 0)
	r.run("git", "-c", "http.extraHeader=Authorization: Bearer "+placeholder,
		"ls-remote", "https://git.test/you/repo.git")
	equal(t, remote.seen[0].Header.Get("Authorization"), "Bearer "+placeholder)
}

func TestHeadersHaveALimit(t *testing.T) {
	r := newRig(t, "web.test")
	web := r.serve("web.test:80", nil)
	r.start()
	has(t, r.get("http://web.test", "X-Long", strings.Repeat("x", MaxHeaderBytes+8192)), "431")
	web.saw(t, 0)
	equal(t, r.get("http://web.test"), "200 OK hello")
}

func TestAFloodOfRefusalsIsBounded(t *testing.T) {
	r := newRig(t, "web.test")
	r.serve("web.test", nil)
	r.start()
	const flood = 10 * EventBurst
	for i := range flood {
		r.session.Load().lookUp(fmt.Sprintf("n%d.test", i), 1)
	}
	equal(t, r.get("https://web.test"), "200 OK hello")
	r.Close()
	equal(t, len(r.Refusals()), MaxRefusals)
	equal(t, r.Usage().Refusals, flood)
	equal(t, r.logged(func(e audit.Event) bool { return e.Kind == audit.Dropped && e.Count > 0 }), true)
	equal(t, r.logged(func(e audit.Event) bool { return e.Host == "web.test" }), true)
}
